"""A real nginx that ends TLS, with the location block that docs/deploy/access.md gives."""

import grp
import os
import re
import shutil
import socket
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.keys import write_keys
from tests.support.programs import Child, require
from tests.support.waiting import until

_DOCS = Path(__file__).parents[2] / "docs/deploy/access.md"


@contextmanager
def nginx(folder, port, sub_path, upstream_port):
    program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin") or require("nginx")
    write_keys(folder)
    location = re.search(r"```nginx\n(.*?)```", _DOCS.read_text(), re.DOTALL)[1]
    location = location.replace("/refloat/", f"{sub_path}/").replace("8470", str(upstream_port))
    folders = "".join(f"{name}_temp_path {folder};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/server.crt; ssl_certificate_key {folder}/server.key;"
    process = f"daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}"
    if os.geteuid() == 0:  # its default group, nobody, does not exist on Debian
        process = f"user root {grp.getgrgid(0).gr_name}; {process}"
    (folder / "nginx.conf").write_text(f"{process} http {{ access_log off; {folders} server {{ {tls} {location} }} }}")
    child = Child(program, ["-e", "stderr", "-c", folder / "nginx.conf"], folder / "nginx.log")
    try:
        until(lambda: child.check() or accepts(port), "nginx")
        yield
    finally:
        child.stop()


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False

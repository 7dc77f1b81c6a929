"""Container images made from local programs, since the test node has no registry."""

import hashlib
import json
import platform
import subprocess
import tarfile
import tempfile
from pathlib import Path

from tests.support.programs import require


def import_image(name, programs=None, command=()):
    """Give containerd an image with busybox, and with `programs` under their keys' names."""
    busybox = require("busybox")
    with tempfile.TemporaryDirectory(prefix="refloat-image-") as temporary:
        folder = Path(temporary)
        with tarfile.open(folder / "layer.tar", "w", dereference=True) as layer:
            for directory in ("bin", "tmp"):
                layer.addfile(_entry(directory, tarfile.DIRTYPE))
            for applet in subprocess.check_output([busybox, "--list"], text=True).split():
                if applet != "busybox":
                    layer.addfile(_entry(f"bin/{applet}", tarfile.SYMTYPE, "busybox"))
            for program, path in ({"busybox": busybox} | (programs or {})).items():
                layer.add(path, f"bin/{program}")
        with (folder / "layer.tar").open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        config = {
            "os": "linux",
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "config": {"Env": ["PATH=/bin"], "Cmd": list(command)},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
        }
        manifest = [{"RepoTags": [name], "Config": "config.json", "Layers": ["layer.tar"]}]
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "manifest.json").write_text(json.dumps(manifest))
        with tarfile.open(folder / "image.tar", "w") as image:
            for part in ("layer.tar", "config.json", "manifest.json"):
                image.add(folder / part, part)
        importing = [require("ctr"), "--namespace=k8s.io", "images", "import", folder / "image.tar"]
        subprocess.run(importing, check=True, capture_output=True)


def _entry(name, kind, target=""):
    entry = tarfile.TarInfo(name)
    entry.type = kind
    entry.linkname = target
    entry.mode = 0o777
    return entry

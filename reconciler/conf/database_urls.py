"""The address of a database server, as a URL in a setting. No message here repeats the password.

dj-database-url accepts a password with a stray / and takes part of it for the database's name, which errors show.
"""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

POSTGRESQL = "postgresql"
MYSQL = "mysql"
_ENGINES = {"postgresql": POSTGRESQL, "postgres": POSTGRESQL, "mysql": MYSQL, "mariadb": MYSQL}
_PORTS = {POSTGRESQL: 5432, MYSQL: 3306}


@dataclass(frozen=True)
class DatabaseAddress:
    engine: str
    host: str
    port: int
    database: str
    user: str = ""
    password: str = field(default="", repr=False)
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{self.engine}://{self.user}{'@' if self.user else ''}{self.host}:{self.port}/{self.database}"

    def for_libpq(self) -> dict[str, Any]:
        return {
            "connect_timeout": 10,
            "application_name": "refloat",
            **dict(self.options),
            "host": self.host,
            "port": self.port,
            "dbname": self.database,
            "user": self.user or None,
            "password": self.password or None,
        }

    def without_password(self, message: object) -> str:
        """A driver's error as one line that is safe to print."""
        line = " ".join(str(message).split())
        return line.replace(self.password, "***") if self.password else line


def parse_address(text: str, engines: tuple[str, ...] = (POSTGRESQL, MYSQL)) -> DatabaseAddress:
    form = " or ".join(f"{engine}://USER:PASSWORD@HOST:PORT/DATABASE" for engine in engines)
    mistake = ValueError(f"write it as {form}, with @ : / ? # and % in a password as %40 %3A %2F %3F %23 and %25")
    try:
        url = urlsplit(text)
        port = url.port
    except ValueError:
        raise mistake from None
    engine = _ENGINES.get(url.scheme, "")
    database = unquote(url.path.removeprefix("/"))
    # A stray / ? or # in a password moves the rest of it into parts that messages do show.
    if engine not in engines or not url.hostname or not database or "@" in url.path + url.query + url.fragment:
        raise mistake
    options = dict(parse_qsl(url.query))
    password = options.pop("password", "") or unquote(url.password or "")
    user = options.pop("user", "") or unquote(url.username or "")
    host = unquote(url.hostname)
    return DatabaseAddress(engine, host, port or _PORTS[engine], database, user, password, tuple(options.items()))

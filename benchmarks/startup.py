"""How long a command that uses the database takes to start: `python -m benchmarks.startup`.

`refloat incident list` runs on an empty, migrated SQLite database, in turn with a Python that only imports Django's
ORM. Each time is a whole process's, and the median of 9.
"""

import os
import sys
import tempfile
from statistics import median

from benchmarks.fleet.processes import run_once
from tests.support.commands import EXECUTABLE

_REPEATS = 9
_TARGET = 0.7


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        unset = ("REFLOAT_", "DJANGO_", "PYTHONDONTWRITEBYTECODE")
        env = {name: value for name, value in os.environ.items() if not name.startswith(unset)} | {"REFLOAT_HOME": home}
        run_once([EXECUTABLE, "role", "list"], env)
        commands = ([EXECUTABLE, "incident", "list"], [sys.executable, "-c", "import django.db.models"])
        times = [[run_once(command, env)[0] for command in commands] for _ in range(_REPEATS)]
    ours, bare = map(median, zip(*times, strict=True))
    verdict = "met" if ours < _TARGET else "**missed**"
    print(f"`refloat incident list` takes {ours:.2f} s, {ours / bare:.1f}× Django's ORM. Under {_TARGET} s: {verdict}.")


if __name__ == "__main__":
    main()

"""Every benchmark of speed and memory, one after the other: `make bench`.

It takes about 35 minutes and 14 GiB of memory, and must run as root. Each part is also a command of its own, such as
`python -m benchmarks.fleet`, whose --help has its method and its sizes.
"""

import subprocess
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter

from benchmarks.console.report import first_line, hardware

PARTS = {
    "startup": "A command's start",
    "diagnosis": "Diagnosis",
    "stress": "Under stress",
    "console": "The console beside Argo's UI",
    "archive": "The archive beside Argo's",
    "attention": "Home, failures and schedules",
    "fleet": "A large fleet beside Argo Server",
}


def main() -> int:
    parser = ArgumentParser("python -m benchmarks", description=__doc__, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these parts")
    parts = parser.parse_args().only
    print(f"Refloat {first_line('git', 'describe', '--always', '--dirty')}. {hardware()}")
    failed = []
    for part in parts:
        print(f"\n## {PARTS[part]}\n", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], check=False).returncode:
            failed.append(part)
    if failed:
        print(f"These did not finish: {', '.join(failed)}.", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

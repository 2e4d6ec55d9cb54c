"""`make bench`: every benchmark, or those that are named."""

import argparse
import subprocess
import sys
from importlib import import_module

from devtools.toolchain import ROOT

PARTS = ("handshake", "cost", "sync", "review", "shift", "roll", "groups", "rival", "scale")


def summary(part: str) -> str:
    return import_module(f"devtools.bench.{part}").__doc__.splitlines()[0]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m devtools.bench",
        description="Measure the figures in docs/contributing/performance.md.",
        epilog="\n".join(["parts:", *(f"  {part:<10} {summary(part)}" for part in PARTS)]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default, all of them")
    parts = parser.parse_args(arguments).parts or PARTS
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")
    for part in parts:
        print(f"\n{summary(part)}\n", flush=True)
        # Each has its own process, so that none is measured with another's heap.
        if code := subprocess.call([sys.executable, "-m", f"devtools.bench.{part}"], cwd=ROOT):
            return code
    return 0


if __name__ == "__main__":
    sys.exit(main())

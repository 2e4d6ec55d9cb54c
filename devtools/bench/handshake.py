"""How long the launcher and the provider package take from their start to the handshake."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from devtools.distribution.freeze import freeze
from fleetkeel.provider import launcher, package
from fleetkeel.provider.protocol import server

RUNS = 101


class Start(NamedTuple):
    """In milliseconds. Other work on the machine changes the CPU time less."""

    wall: float
    cpu: float


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        command = freeze(Path(home))
        programs = {
            "The launcher": launcher.install(Path(home)),
            "The package": command.rename(command.with_name(package.PROGRAM)),
        }
        starts = {name: [] for name in programs}
        for _ in range(RUNS):  # In turn, so that other work on the machine slows both alike.
            for name, program in programs.items():
                starts[name].append(measure(program, home))
    for name, each in starts.items():
        print(f"{name}: {summary(each)}")
    print("The target is 300 ms, and for the package to be no slower than the launcher.")


def summary(starts: list[Start]) -> str:
    wall, cpu = zip(*starts, strict=True)
    return (
        f"a median of {statistics.median(wall):.0f} ms in {len(starts)} runs ({min(wall):.0f} to "
        f"{max(wall):.0f}), and {statistics.median(cpu):.0f} ms of CPU time."
    )


def measure(program: Path, home: str) -> Start:
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "TMPDIR": home,
        "TF_PLUGIN_MAGIC_COOKIE": server.COOKIE,
        "PLUGIN_CLIENT_CERT": "any value asks for TLS",
    }
    start, cpu_before = time.perf_counter(), _cpu_seconds_of_children()
    with subprocess.Popen([program], env=environment, stdout=subprocess.PIPE) as provider:
        line = provider.stdout.readline()
        taken = time.perf_counter() - start
        provider.kill()
    assert line.startswith(b"1|6|unix|"), line
    return Start(taken * 1000, (_cpu_seconds_of_children() - cpu_before) * 1000)


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()

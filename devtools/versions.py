"""Runs the quick tests at one end of the range of versions that the package declares.

`oldest` is the oldest Python with every dependency at its floor. `newest` is the newest Python with
the locked versions. This module is also the pytest plugin that picks the quick tests.
"""

import argparse
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from devtools import toolchain
from devtools.toolchain import ROOT, UV

TEST_TOOLS = ("hypothesis", "py-rattler", "pytest", "pytest-xdist", "tf")
# Slow, and they use no dependency that the other tests do not.
LEFT_OUT = re.compile(
    "^tests/(docs|sandbox|simulation)/|test_guides|killed_after"
    "|^tests/engine/test_(guesses|handover|pods|roll|traffic)"
    "|^tests/provider/test_(draining|replacement)|^tests/selftest/test_(cleaning|probes)"
)
# Every case of these is quick, and each leans on another part of a library.
KEPT_WHOLE = ("tests/kube/test_client.py", "tests/provider/protocol/", "tests/test_logs.py")
STORY = "test_unknown_values_and_concurrent_calls[tofu]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("end", choices=("oldest", "newest"))
    options, pytest_arguments = parser.parse_known_args()
    python = _install(options.end)
    markers = "not conformance and not cluster and not release"
    command = [python, "-m", "pytest", "-p", "devtools.versions", "-m", markers, *pytest_arguments]
    sys.exit(subprocess.run(command, cwd=ROOT).returncode)


def _install(end: str) -> Path:
    """Returns the Python of a new environment."""
    venv, is_oldest = ROOT / ".cache" / end, end == "oldest"
    base = toolchain.program("python", toolchain.OLDEST_PYTHON if is_oldest else None)
    subprocess.run([UV, "venv", "--quiet", "--clear", "--python", base, venv], check=True)
    locked = (ROOT / "requirements" / "dev.txt").read_text().splitlines()
    pins = {line.partition("==")[0]: line for line in locked} | (_floors() if is_oldest else {})
    constraints = venv / "constraints.txt"
    constraints.write_text("\n".join(pins.values()))
    # No bytecode is made ahead: the tests import a small part of moto.
    install = [UV, "pip", "install", "--quiet", "--python", venv]
    packages = ["--constraint", constraints, "--editable", f"{ROOT}[sandbox]", *TEST_TOOLS]
    subprocess.run([*install, *packages], check=True)
    return venv / "bin" / "python"


def _floors() -> dict[str, str]:
    """Exact, so that a floor which cannot be installed fails instead of being passed over."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    floors = {}
    for requirement in (*project["dependencies"], *project["optional-dependencies"]["sandbox"]):
        found = re.match(r"([\w-]+)(?:\[.*\])?[>=]=([\d.]+)", requirement)
        if not found:
            sys.exit(f"pyproject.toml: give {requirement} a floor, as NAME>=VERSION.")
        floors[found[1]] = f"{found[1]}=={found[2]}"
    return floors


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> None:
    """Keeps one case of each test that needs no real CLI, and one story that does."""
    if not any(item.name == STORY for item in items):
        raise pytest.UsageError(f"There is no {STORY}. Name another in devtools/versions.py.")
    kept = {}
    for item in items:
        is_slow = "cli" in item.fixturenames or item.get_closest_marker("slow")
        is_slow = is_slow or LEFT_OUT.search(item.nodeid)
        if item.name == STORY or not is_slow:
            is_whole = item.nodeid.startswith(KEPT_WHOLE)
            kept.setdefault(item.nodeid if is_whole else item.nodeid.partition("[")[0], item)
    quick = set(kept.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in quick])
    items[:] = kept.values()


if __name__ == "__main__":
    main()

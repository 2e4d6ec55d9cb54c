"""Compiles the plugin protocol's messages.proto into the Python files beside it."""

import subprocess
from pathlib import Path

from devtools import toolchain

SOURCES = toolchain.ROOT / "src"
DEFINITION = Path("fleetkeel/provider/protocol/messages.proto")


def compile_into(folder: Path) -> None:
    """The files get the same path under `folder` as the definition has under src/."""
    command = [toolchain.program("protoc"), f"--python_out={folder}", f"--pyi_out={folder}"]
    subprocess.run([*command, DEFINITION], cwd=SOURCES, check=True)


if __name__ == "__main__":
    compile_into(SOURCES)

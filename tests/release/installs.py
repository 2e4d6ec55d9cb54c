"""Installs the package into a clean environment, as a user would."""

import subprocess
import sys

from devtools.toolchain import ROOT, UV


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(venv, *arguments):
    """Makes the environment if there is none, and returns its folder of programs."""
    if not venv.exists():
        run(UV, "venv", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--compile-bytecode", "--python", venv / "bin/python", *arguments)
    return venv / "bin"


def install_release(folder, commit):
    """With the dependencies that it had pinned."""
    locked, archive = folder / "locked.txt", folder / "released.tar.gz"
    locked.write_text(file_at(commit, "requirements/dev.txt"))
    run("git", "-C", ROOT, "archive", f"--output={archive}", "--prefix=x/", commit)
    return install(folder / "venv", "--constraint", locked, archive)


def file_at(commit, path):
    return run("git", "-C", ROOT, "show", f"{commit}:{path}")

"""Runs a real Terraform or OpenTofu in an environment that can reach nothing but loopback."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fleetkeel.provider import launcher

COMMAND_TIMEOUT_SECONDS = 600
_CLOSED_PORT = "http://127.0.0.1:9"


@dataclass(frozen=True)
class Run:
    code: int
    output: str
    """Standard output, then standard error."""
    stdout: str

    @property
    def text(self) -> str:
        """The output on one line, since the CLIs wrap diagnostics."""
        return " ".join(self.output.split())


class Workspace:
    """A root module in `home`/work, with its own home folder and provider mirror beside it."""

    def __init__(
        self,
        home: Path,
        cli: Path,
        environment: Mapping[str, str] | None = None,
        mirrors: Sequence[Path] = (),
    ) -> None:
        self.cli = cli
        self.fleetkeel_command = [sys.executable, "-m", "fleetkeel"]
        self.home = home
        self.path = home / "work"
        self.path.mkdir(parents=True, exist_ok=True)
        self.mirror = home / "mirror"
        launcher.install(self.mirror)
        self._mirrors: list[Path] = []
        for mirror in (self.mirror, *mirrors):
            self.add_mirror(mirror)
        # Built from nothing, so that no profile, credential or proxy of the user's gets in.
        self.environment = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": str(home / "cli.tfrc"),
            "TF_INPUT": "0",
            "TF_IN_AUTOMATION": "1",
            "FLEETKEEL_CLI": str(cli),
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": _CLOSED_PORT,
            **(environment or {}),
        }

    def add_mirror(self, mirror: Path) -> None:
        self._mirrors.append(mirror)
        entries = "".join(
            f"  filesystem_mirror {{ path = {json.dumps(str(each))} }}\n" for each in self._mirrors
        )
        (self.home / "cli.tfrc").write_text(f"provider_installation {{\n{entries}}}\n")

    def write(self, text: str, name: str = "main.tf") -> None:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def set_variables(self, **values: object) -> None:
        self.write(json.dumps(values), "values.auto.tfvars.json")

    def run(self, command: str, *arguments: str, check: bool = True) -> Run:
        return self._run([str(self.cli), *command.split(), "-no-color", *arguments], check)

    def fleetkeel(self, *arguments: str, check: bool = True) -> Run:
        return self._run([*self.fleetkeel_command, *arguments], check)

    def init(self) -> Run:
        return self.run("init")

    def apply(self, *arguments: str, check: bool = True) -> Run:
        return self.run("apply", "-auto-approve", *arguments, check=check)

    @contextmanager
    def apply_until_killed(self) -> Iterator[None]:
        """The CLI and its providers get SIGKILL when the block ends."""
        with subprocess.Popen(
            [str(self.cli), "apply", "-no-color", "-auto-approve"],
            cwd=self.path,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        ) as process:
            try:
                yield
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def destroy(self, *arguments: str, check: bool = True) -> Run:
        return self.run("destroy", "-auto-approve", *arguments, check=check)

    def plan(self, *arguments: str) -> Run:
        """Its code is 0 for an empty plan, 2 for changes and 1 for an error."""
        return self.run("plan", "-detailed-exitcode", *arguments, check=False)

    def resources(self) -> list[dict]:
        """The resources of the state file, as stored."""
        state = self.path / "terraform.tfstate"
        return json.loads(state.read_text())["resources"] if state.exists() else []

    def _run(self, command: list[str], check: bool) -> Run:
        done = subprocess.run(
            command,
            cwd=self.path,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=COMMAND_TIMEOUT_SECONDS,
        )
        run = Run(done.returncode, done.stdout + done.stderr, done.stdout)
        if check and run.code != 0:
            raise AssertionError(f"{' '.join(command)} exited with {run.code}:\n{run.output}")
        return run

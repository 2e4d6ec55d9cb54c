"""Installs eks-rolling-update into .tools/, and runs it against the sandbox."""

import math
import subprocess
import sys
from pathlib import Path

from devtools import toolchain
from devtools.bench.trial import Trial

VERSION = "1.1.8"
# It passes --delete-local-data, which later releases of kubectl reject.
KUBECTL_VERSION = "1.29.4"
CLUSTER = "bench"
TIMEOUT_SECONDS = 1800
_HOME = toolchain.TOOLS / f"eks-rolling-update-{VERSION}"


def install() -> None:
    toolchain.program("kubectl", KUBECTL_VERSION)
    if (_HOME / ".ready").exists():
        return
    # It imports distutils, which only setuptools supplies since Python 3.12.
    packages = [f"eks-rolling-update=={VERSION}", "setuptools"]
    for command in (
        ["venv", "--clear", "--python", sys.executable, _HOME],
        ["pip", "install", "--compile-bytecode", "--python", _HOME / "bin" / "python", *packages],
    ):
        subprocess.run([toolchain.UV, "--quiet", *command], check=True)
    (_HOME / ".ready").touch()


def run(trial: Trial) -> None:
    """Rolls the group "blue"."""
    sandbox, home = trial.sandbox, trial.kubeconfig.parent
    tag = {"Key": f"kubernetes.io/cluster/{CLUSTER}", "Value": "owned", "PropagateAtLaunch": True}
    resource = {"ResourceId": "blue", "ResourceType": "auto-scaling-group"}
    sandbox.call("CreateOrUpdateTags", Tags=[resource | tag])
    done = subprocess.run(
        [_HOME / "bin" / "eks_rolling_update.py", "--cluster_name", CLUSTER],
        cwd=home,
        env=_environment(trial, home),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]


def _environment(trial: Trial, home: Path) -> dict[str, str]:
    """Built from nothing. Its default waits suit slower machines, so they are cut to fit these."""
    return {
        **trial.sandbox.environment(),
        "HOME": str(home),
        "KUBECONFIG": str(trial.kubeconfig),
        "PATH": str(toolchain.program("kubectl", KUBECTL_VERSION).parent),
        "CLUSTER_HEALTH_WAIT": str(math.ceil(trial.pace.launch)),
        "GLOBAL_HEALTH_WAIT": "1",
        "GLOBAL_MAX_RETRY": "300",
    }

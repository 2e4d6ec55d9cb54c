"""A stranger's first run: install the package, adopt a running group, edit its size."""

import json
import os
import subprocess

import pytest

from devtools import toolchain
from devtools.toolchain import ROOT, UV
from devtools.workspace import Workspace
from fleetkeel import __version__
from fleetkeel.sandbox import Sandbox
from tests.release.installs import install, run

pytestmark = pytest.mark.release

MAX_MEGABYTES = 90
CONFIGURATION = """
variable "size" { default = 3 }
resource "aws_launch_template" "nodes" {
  image_id      = "ami-12c6146b"
  instance_type = "m5.large"
}
resource "aws_autoscaling_group" "workers" {
  name               = "workers"
  min_size           = 1
  max_size           = 100
  desired_capacity   = var.size
  availability_zones = ["us-east-1a"]
  launch_template { id = aws_launch_template.nodes.id }
}
"""


@pytest.fixture(scope="module", params=["wheel", "git"])
def bin_folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
        (source,) = folder.glob("*.whl")
    return install(folder / "venv", source)


def test_the_base_install_carries_no_sandbox_or_test_tools(bin_folder):
    listed = json.loads(run(UV, "pip", "list", "--format=json", "--python", bin_folder / "python"))
    names = {each["name"].lower() for each in listed}
    unwanted = {"moto", "flask", "pytest", "hypothesis", "mypy", "tf"}
    assert ("fleetkeel" in names, names & unwanted) == (True, set())
    sandbox = subprocess.run([bin_folder / "fleetkeel", "sandbox"], capture_output=True, text=True)
    assert (sandbox.returncode, "extra" in sandbox.stderr) == (1, True)


def test_the_base_install_is_small(bin_folder):
    files = [path for path in bin_folder.parent.rglob("*") if path.suffix != ".pyc"]
    size = sum(path.lstat().st_size for path in files if path.is_file())
    assert 10 < size / 1e6 <= MAX_MEGABYTES


def test_version_completion_and_no_color(bin_folder):
    program = bin_folder / "fleetkeel"
    assert run(program, "--version") == f"fleetkeel {__version__}\n"
    words = {
        "_FLEETKEEL_COMPLETE": "complete_bash",
        "COMP_WORDS": "fleetkeel ad",
        "COMP_CWORD": "1",
    }
    assert run(program, env=words).split() == ["adopt"]

    def error_text(**variables):
        command = [program, "install", "--dir", "/dev/null/x"]
        environment = {"FORCE_COLOR": "1", "TERM": "xterm", **variables}
        return subprocess.run(command, capture_output=True, text=True, env=environment).stderr

    red = "31m"
    assert (red in error_text(), red in error_text(NO_COLOR="1")) == (True, False)


def test_install_adopt_and_apply(bin_folder, tmp_path):
    with Sandbox() as sandbox:
        work = Workspace(
            tmp_path,
            toolchain.program("tofu"),
            sandbox.environment(),
            [toolchain.provider_mirror()],
        )
        work.environment["PATH"] = os.pathsep.join([str(bin_folder), os.defpath])
        inside = {"cwd": work.path, "env": work.environment}
        run("fleetkeel", "install", "--dir", work.mirror, **inside)
        work.write(CONFIGURATION)
        work.init()
        work.apply()
        sandbox.call("SetDesiredCapacity", AutoScalingGroupName="workers", DesiredCapacity=45)
        sandbox.calls.clear()
        run("fleetkeel", "adopt", **inside)
        work.apply()
        assert sandbox.writes() == []
        assert "live_capacity = 45 -> 50" in work.apply("-var=size=50").text
        assert sandbox.group("workers")["DesiredCapacity"] == 50

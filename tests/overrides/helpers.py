import json
import os
import subprocess
from pathlib import Path

import pytest

from devtools import toolchain
from devtools.workspace import Workspace
from fleetkeel.overrides.discover.terraform import Terraform

OVERRIDE = "zz_fleetkeel_override.tf"

# For what does not depend on the CLI, to keep the suite quick.
on_one_cli = pytest.mark.parametrize("cli", ["terraform"], indirect=True)

DATABASE = """
variable "settings" {}

module "replica" {
  source   = "./replica"
  for_each = toset(["a", "b"])
  settings = var.settings
}

resource "terraform_data" "main" {
  input = var.settings

  lifecycle {
    ignore_changes = [input.size] # the module's own
  }
}
"""
REPLICA = """
variable "settings" {}

resource "terraform_data" "copy" {
  input = var.settings
}
"""


def workspace(home, cli, environment=None):
    return Workspace(home, cli, environment, [toolchain.provider_mirror("null", "3.3.0")])


def terraform_of(work):
    return Terraform.find(str(work.cli), work.path, work.environment)


def publish(folder: Path, files: dict[str, str]) -> str:
    """Commits the files to a repository in `folder`. Returns its module source."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Publish"]):
        isolated = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        subprocess.run(["git", *command], cwd=folder, env=isolated, check=True)
    return f"git::{folder.as_uri()}"


def with_database(work):
    source = publish(work.home / "database", {"main.tf": DATABASE, "replica/main.tf": REPLICA})
    work.write(f"""
variable "settings" {{
  type    = any
  default = {{ size = 1, owner = "us", tier = "gold" }}
}}

module "database" {{
  source   = "{source}"
  settings = var.settings
}}
""")
    return work


def rule(module, resource, lifecycle="", arguments=""):
    type, name = resource.split(".")
    inner = f"{arguments}\nlifecycle {{\n{lifecycle}\n}}" if lifecycle else arguments
    block = f'resource "{type}" "{name}" {{\n{inner}\n}}\n'
    return f'module "{module}" {{\n{block}}}\n' if module else block


def snapshot(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if ".git" not in path.parts and path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def planned(work, *arguments):
    """The JSON of a plan."""
    work.run("plan", f"-out={work.home / 'plan'}", *arguments)
    return json.loads(work.run("show", "-json", str(work.home / "plan")).stdout)


def updates(work, *arguments):
    """The new values of each resource that a plan changes."""
    changes = planned(work, *arguments).get("resource_changes", [])
    return {
        each["address"]: each["change"]["after"]
        for each in changes
        if each["change"]["actions"] != ["no-op"]
    }


def assert_guard_stops(run):
    assert run.code == 1, run.output
    assert "missing or out of date" in run.text
    assert "`fleetkeel init`" in run.text


SIZES = 'min_size = 0\nmax_size = 1\nlaunch_configuration = "a"\nvpc_zone_identifier = ["subnet-1"]'
GROUP = rule("", "aws_autoscaling_group.this", "ignore_changes = [desired_capacity]", SIZES)

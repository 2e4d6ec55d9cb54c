"""How long `fleetkeel sync` takes, and the guard after it, as a configuration grows."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from devtools import toolchain
from devtools.workspace import Workspace

SIZES = (20_000, 200_000)
REPEATS = 5
RESOURCES_PER_MODULE = 25

RESOURCE = """\
# Comments with { and " in them, templates and heredocs are the slow things to read.
resource "null_resource" "r%d" {
  count = var.enabled && length(var.name) > 0 ? 1 : 0

  triggers = merge({ for key, value in var.tags : key => "${var.name}-${value}" }, {
    name   = format("%%s-%%s", var.name, lookup(var.tags, "stage", "none"))
    script = <<-EOT
      #!/bin/sh
      echo "${var.name}" | sed 's/{/}/'
    EOT
  })

  lifecycle {
    create_before_destroy = true
    ignore_changes = [
      triggers["script"],
    ]
  }
}

"""
VARIABLES = """\
variable "enabled" { default = false }
variable "name" { default = "bench" }
variable "tags" { default = {} }
"""
# The worst case: every resource is read in full, checked and overridden.
SPEC = """\
module "*" {
  resource "null_*" "*" {
    lifecycle {
      ignore_changes  = [triggers["name"]]
      prevent_destroy = true
    }
  }
}
"""


def build(workspace: Workspace, lines: int) -> int:
    """Returns the number of resources."""
    body = "".join(RESOURCE % number for number in range(RESOURCES_PER_MODULE))
    modules = range(lines // body.count("\n"))
    for number in modules:
        workspace.write(VARIABLES + body, f"m{number}/main.tf")
    workspace.write("".join(f'module "m{each}" {{ source = "./m{each}" }}\n' for each in modules))
    workspace.init()
    return len(modules) * RESOURCES_PER_MODULE


def seconds(action: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    times = []
    for _ in range(REPEATS):
        prepare()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(workspace: Workspace, lines: int) -> str:
    def clear() -> None:
        for path in workspace.path.glob("*/zz_fleetkeel_override.tf"):
            path.unlink()
        (workspace.path / ".terraform/fleetkeel/schemas.json").unlink(missing_ok=True)

    def plan() -> None:
        workspace.run("plan")

    resources = build(workspace, lines)
    workspace.write(SPEC, "fleetkeel.hcl")
    first = seconds(lambda: workspace.fleetkeel("sync"), clear)
    again = seconds(lambda: workspace.fleetkeel("sync"))
    guarded = seconds(plan)
    (workspace.path / "fleetkeel_guard.tf").unlink()
    unguarded = seconds(plan)
    syncs, plans = f"{first:>11.2f} {again:>10.2f}", f"{guarded:>9.2f} {unguarded:>15.2f}"
    return f"{lines:>8} {resources:>10} {syncs} {plans}"


def main() -> None:
    print(f"Wall-clock seconds, median of {REPEATS}, with Python's start and Terraform's answers.")
    print("   lines  resources  first sync  next sync      plan  plan, no guard")
    mirror = toolchain.provider_mirror("null", "3.3.0")
    for lines in SIZES:
        with tempfile.TemporaryDirectory() as home:
            workspace = Workspace(Path(home), toolchain.program("terraform"), mirrors=[mirror])
            print(measure(workspace, lines), flush=True)


if __name__ == "__main__":
    main()

"""What the provider costs in calls, delay, time and memory, beside hashicorp/aws. Linux only."""

import json
import os
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from devtools import toolchain
from devtools.workspace import Workspace
from fleetkeel.sandbox import Sandbox

PROVIDERS = ("aws", "fleetkeel")
HOOK = """
  initial_lifecycle_hook {
    name                 = "drain"
    lifecycle_transition = "autoscaling:EC2_INSTANCE_TERMINATING"
  }
"""


class Bench:
    def __init__(self, sandbox: Sandbox, workspace: Workspace) -> None:
        self.sandbox, self.workspace = sandbox, workspace

    def write(self, provider: str, groups: int, size: int = 1, more: str = "") -> None:
        """hashicorp/aws is always there, for the launch template, as it is for real users."""
        ours = 'fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }'
        self.workspace.write(f"""
terraform {{
  required_providers {{
    aws = {{ source = "hashicorp/aws" }}
    {ours if provider == "fleetkeel" else ""}
  }}
}}
resource "aws_launch_template" "nodes" {{
  image_id      = "ami-12c6146b"
  instance_type = "m5.large"
}}
resource "aws_autoscaling_group" "pool" {{
  provider            = {provider}
  count               = {groups}
  name                = "g${{count.index}}"
  min_size            = {size}
  max_size            = 300
  vpc_zone_identifier = {json.dumps(self.sandbox.subnets())}
  launch_template {{ id = aws_launch_template.nodes.id }}
  {more}
}}
""")
        self.workspace.init()
        self.sandbox.calls.clear()

    def plan_seconds(self, *arguments: str) -> float:
        self.sandbox.calls.clear()
        start = time.perf_counter()
        plan = self.workspace.plan(*arguments)
        assert plan.code == 0, plan.output
        return time.perf_counter() - start

    @property
    def reads(self) -> int:
        return len(self.sandbox.reads("autoscaling"))


@contextmanager
def bench(**options) -> Iterator[Bench]:
    with Sandbox(**options) as sandbox, tempfile.TemporaryDirectory() as home:
        cli, mirror = toolchain.program("terraform"), toolchain.provider_mirror()
        yield Bench(sandbox, Workspace(Path(home), cli, sandbox.environment(), [mirror]))


def calls_to_plan(more: str) -> list[str]:
    with bench() as each:
        each.write("fleetkeel", 100, more=more)
        each.workspace.apply()
        counts = []
        for provider in reversed(PROVIDERS):
            each.write(provider, 100, more=more)
            each.plan_seconds()
            counts.append(str(each.reads))
    return counts[::-1]


def creating(provider: str) -> tuple[str, str]:
    """Reads, and the median delay from a group's last instance to the read that shows it."""
    with bench(boot_seconds=(30, 40)) as each:
        each.write(provider, 20, size=3)
        each.workspace.apply()
        ready = {event.group: event.time for event in each.sandbox.instance_events}
        looks = [
            call for call in each.sandbox.reads() if call.action == "DescribeAutoScalingGroups"
        ]
        delays = [
            min(c.time for c in looks if c.time >= at and name in c.params["AutoScalingGroupNames"])
            - at
            for name, at in ready.items()
        ]
        return str(each.reads), f"{statistics.median(delays):.1f} s"


def plan_time(runs: int = 15) -> list[str]:
    """Of ten groups, turn and turn about so that both meet the same load."""
    with bench() as before, bench() as after:
        for each in (before, after):
            each.write("aws", 10)
            each.workspace.apply()
        after.write("fleetkeel", 10)
        after.workspace.apply()
        times = [(before.plan_seconds(), after.plan_seconds()) for _ in range(runs)]
    theirs, ours = map(statistics.median, zip(*times, strict=True))
    return [f"{theirs:.1f} s", f"{ours:.1f} s ({ours / theirs:.2f}x)"]


@contextmanager
def peak_memory(workspace: Workspace, provider: str) -> Iterator[list[float]]:
    """Megabytes of the largest process of that provider that runs in the workspace."""
    word = b"fleetkeel\0provider" if provider == "fleetkeel" else b"terraform-provider-aws"
    peak, finished = [0.0], threading.Event()

    def sample() -> None:
        while not finished.wait(0.1):
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError, IndexError):
                    if (process / "cwd").readlink() == workspace.path and word in (
                        process / "cmdline"
                    ).read_bytes():
                        kilobytes = (process / "status").read_text().split("VmHWM:")[1].split()[0]
                        peak[0] = max(peak[0], int(kilobytes) / 1024)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        finished.set()
        sampler.join()


def at_scale() -> dict[str, list[str]]:
    seconds, memory, one_group = {}, {}, {}
    with bench() as each:
        for groups in (50, 500):
            each.write("fleetkeel", groups, size=200)
            with peak_memory(each.workspace, "fleetkeel") as creating_peak:
                each.workspace.apply()
            for provider in reversed(PROVIDERS):
                each.write(provider, groups, size=200)
                with peak_memory(each.workspace, provider) as peak:
                    seconds[provider, groups] = each.plan_seconds()
                memory[provider] = f"{peak[0]:.0f} MB"
                each.plan_seconds("-target=aws_autoscaling_group.pool[7]")
                asked = [
                    c.params.get("AutoScalingGroupNames") for c in each.sandbox.reads("autoscaling")
                ]
                one_group[provider] = f"{len(asked)}, {'by name' if all(asked) else 'listing all'}"
    memory["fleetkeel"] += f" ({creating_peak[0]:.0f} MB to create them)"
    return {
        "Provider memory to plan 500 groups of 200": [*map(memory.get, PROVIDERS), "under 200 MB"],
        "Time to plan 50, then 500, such groups": [
            *(f"{seconds[p, 50]:.1f} s, {seconds[p, 500]:.1f} s" for p in PROVIDERS),
            "linear",
        ],
        "Calls to plan one of those 500": [*map(one_group.get, PROVIDERS), "by name"],
    }


def main() -> None:
    def row(work: str, *cells: str) -> None:
        print(f"| {' | '.join((work, *cells))} |", flush=True)

    print(f"Terraform {toolchain.PROGRAMS['terraform'][1]}, {os.cpu_count()} cores\n")
    row("Work", f"hashicorp/aws {toolchain.AWS_PROVIDER_VERSION}", "Fleetkeel", "Target")
    print("|---|---|---|---|")
    row("Auto Scaling calls to plan 100 groups", *calls_to_plan(""), "10 or fewer")
    row("The same with hooks, which only Fleetkeel reads", *calls_to_plan(HOOK), "110 or fewer")
    reads, delays = zip(*map(creating, PROVIDERS), strict=True)
    row("Reads to create 20 groups that boot in 30-40 s", *reads, "100 or fewer")
    row("Median delay from capacity ready to seen", *delays, "1.5 s or less")
    row("Time to plan 10 groups, before and after adopting", *plan_time(), "1.15x or less")
    for work, cells in at_scale().items():
        row(work, *cells)


if __name__ == "__main__":
    main()

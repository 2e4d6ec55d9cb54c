"""What a story plays on: a fresh sandbox, a workspace and a narrator."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from devtools.toolchain import ROOT
from devtools.workspace import Run, Workspace
from fleetkeel.sandbox import FastClock, HookResponder, Sandbox

BOOT_SECONDS = 30
CLOCK_SPEED = 100
_BOILERPLATE = re.compile(
    r"Refreshing state|unchanged (attribute|block|element)|similar warning|^  with |^  on .* line "
    r"|^ +\d+: |^(Terraform|OpenTofu) (used|will|has|planned)|^plan\. Resource|^and found no"
    r"|^found no differ|^Resource actions|^  [-+~/]+ (create|update|destroy)|^\s*$|^──|^Saved the"
    r"|^To perform exactly|^ +(terraform|tofu) apply|Modifying|Still |Creating\.\.\.|Destroying"
)


class Stage:
    def __init__(self, sandbox: Sandbox, workspace: Workspace, say: Callable[[str], None]) -> None:
        self.sandbox = sandbox
        self.workspace = workspace
        self.aws = sandbox.client("autoscaling")
        """Stands for everyone else who writes to the group."""
        self.hook_responder = HookResponder(sandbox, delay=5)
        self._print = say
        self._variables: dict[str, object] = {}

    def copy(self, example: str) -> None:
        shutil.copytree(ROOT / "examples" / example, self.workspace.path, dirs_exist_ok=True)
        self.set(
            launch_template_id=self.sandbox.launch_template(), subnet_ids=self.sandbox.subnets()
        )

    def open(self, example: str) -> None:
        self.copy(example)
        self.workspace.init()

    def set(self, **variables: object) -> None:
        self._variables |= variables
        self.workspace.set_variables(**self._variables)

    def say(self, text: str) -> None:
        self._print(f"\n{text}")

    def show(self, run: Run) -> Run:
        """Prints a command's output, less the lines that are the same every time."""
        for line in run.output.splitlines():
            if not _BOILERPLATE.search(line):
                self._print(f"    | {line}")
        return run

    def observe(self, what: str, actual: object, expected: object) -> None:
        if actual != expected:
            raise AssertionError(f"{what}: expected {expected!r}, but observed {actual!r}")
        self._print(f"  ok  {what}: {actual}")

    def expect(self, run: Run, *phrases: str) -> None:
        for phrase in phrases:
            if phrase not in run.text:
                raise AssertionError(f'"{phrase}" is not in:\n{run.output}')

    def expect_empty_plan(self) -> None:
        plan = self.workspace.plan()
        if plan.code != 0:
            raise AssertionError(f"the plan is not empty:\n{plan.output}")
        self._print("  ok  the next plan is empty")

    def group(self, name: str = "workers") -> dict:
        group = self.sandbox.group(name)
        if group is None:
            raise AssertionError(f"there is no group {name}")
        return group

    def in_service(self, name: str = "workers") -> int:
        return sum(each["LifecycleState"] == "InService" for each in self.group(name)["Instances"])

    def autoscale(self, capacity: int, name: str = "workers") -> None:
        self.aws.set_desired_capacity(AutoScalingGroupName=name, DesiredCapacity=capacity)

    def grow(self, capacity: int, name: str, target_group: str) -> None:
        """As the autoscaler would, and returns once every instance takes traffic."""
        self.autoscale(capacity, name)
        self.sandbox.clock.sleep(3 * BOOT_SECONDS)
        self.observe("healthy targets", len(self.sandbox.healthy_targets(target_group)), capacity)

    def expect_healthy(self, capacity: int, target_group: str, since: float) -> None:
        events = (each for each in self.sandbox.target_events if each.target_group == target_group)
        fewest = min(each.healthy for each in events if each.time >= since)
        self.observe("the fewest healthy targets at any moment", fewest, capacity)


def fewest_in_service(sandbox: Sandbox, since: float) -> int:
    """Over all groups, from the sandbox's own record of every instance."""
    serving, fewest = set(), []
    for event in sandbox.instance_events:
        (serving.add if event.new_state == "InService" else serving.discard)(event.instance_id)
        if event.time >= since:
            fewest.append(len(serving))
    return min(fewest)


def most_running(sandbox: Sandbox, since: float) -> int:
    """An instance counts from its launch until it has been terminated."""
    running, counts = set(), []
    for event in sandbox.instance_events:
        (running.discard if event.is_stop else running.add)(event.instance_id)
        if event.time >= since:
            counts.append(len(running))
    return max(counts)


@contextmanager
def set_up(home: Path, cli: Path, say: Callable[[str], None] = print) -> Iterator[Stage]:
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    with Sandbox(FastClock(CLOCK_SPEED), boot_seconds=BOOT_SECONDS) as sandbox:
        environment = {**sandbox.environment(), "TMPDIR": str(home / "tmp")}
        yield Stage(sandbox, Workspace(home, cli, environment), say)


def play(story: Callable[[Stage], None], home: Path, cli: Path) -> tuple[bool, list[str]]:
    """Whether the story held, and what it said."""
    lines: list[str] = []
    try:
        with set_up(home, cli, lines.append) as stage:
            story(stage)
    except AssertionError as failure:
        return False, [*lines, f"\nFAILED: {failure}"]
    return True, lines

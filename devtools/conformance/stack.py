"""Many groups in one workspace, since hashicorp/aws takes seconds to start for each command."""

import json
import re
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from devtools import toolchain
from devtools.conformance import abridged
from devtools.workspace import Run, Workspace
from fleetkeel.provider.launcher import SOURCE
from fleetkeel.sandbox import Sandbox
from fleetkeel.sandbox.protocol.calls import Call

AWS, FLEETKEEL = "aws", "fleetkeel"
GROUP = "aws_autoscaling_group"
OTHER_REGION = "eu-west-1"
PARALLELISM = "-parallelism=64"
SAVED_PLAN = "saved.tfplan"

BASE = {
    "min_size": 1,
    "max_size": 6,
    "vpc_zone_identifier": ["${local.subnet_a}", "${local.subnet_b}"],
    "launch_template": {"id": "${local.nodes}", "version": "1"},
}
_SOURCES = {AWS: "hashicorp/aws", FLEETKEEL: SOURCE}
_HEADING = re.compile(r"^  # (\S+) (?:will|must|is|has) .*$", re.MULTILINE)
_DIAGNOSTIC = re.compile(r"^(?=Error: |Warning: )", re.MULTILINE)


def furnish(sandbox: Sandbox) -> dict[str, str]:
    """Makes what the configurations refer to as `local.NAME`. The seed fixes the IDs."""
    made = {name: sandbox.launch_template(name) for name in ("nodes", "other", "arm")}
    sandbox.launch_template_version("nodes", InstanceType="m5.xlarge")
    made |= {f"subnet_{zone}": id_ for zone, id_ in zip("abc", sandbox.subnets(), strict=True)}
    made |= {name: sandbox.target_group(name) for name in ("web", "api", "admin")}
    made |= {name: sandbox.load_balancer(name) for name in ("classic", "legacy")}
    made["far_nodes"] = sandbox.launch_template("nodes", region=OTHER_REGION)
    made["far_subnet"] = sandbox.subnets(region=OTHER_REGION)[0]
    for name in ("first", "second"):
        sandbox.client("autoscaling").create_launch_configuration(
            LaunchConfigurationName=name, ImageId="ami-12c6146b", InstanceType="m5.large"
        )
    return made


def group(name: str, arguments: Mapping) -> dict:
    """A whole resource. None takes away an argument that every group otherwise has."""
    whole = {"name": name, **BASE, **arguments}
    return {key: value for key, value in whole.items() if value is not None}


@dataclass(frozen=True)
class Report:
    """What a plan or an apply printed, and what it did."""

    run: Run
    state: dict[str, dict]
    """By resource name: as an apply left it, or as a plan refreshed it."""
    writes: list[Call]

    def change(self, name: str, kind: str = GROUP) -> str:
        """The resource's part of the plan; empty if it is left alone."""
        plan = self._plan
        starts = list(_HEADING.finditer(plan))
        ends = [each.start() for each in starts[1:]] + [len(plan)]
        parts = zip(starts, ends, strict=False)
        return "".join(plan[at.start() : end] for at, end in parts if at[1] == f"{kind}.{name}")

    def changes(self) -> dict[str, set[str]]:
        """For each group that the plan touches, the arguments that it shows as changing."""
        assert self.run.code != 1, self.run.output
        names = re.findall(rf"^  # {GROUP}\.(\w+) (?:will|must|is) ", self._plan, re.MULTILINE)
        return {name: self._changed_arguments(name) for name in names}

    def _changed_arguments(self, name: str) -> set[str]:
        change = self.change(name)
        if re.search(r"(must|will) be (replaced|destroyed|created)", change):
            return {"(the whole group)"}
        return set(re.findall(r"^ {6}[-+~] (\w+)", change, re.MULTILINE))

    @property
    def _plan(self) -> str:
        actions = self.run.stdout.partition("will perform the following actions:")[2]
        return actions.partition("\nPlan: ")[0]

    def errors(self, name: str) -> str:
        return self._diagnostics("Error", name)

    def warnings(self, name: str) -> str:
        """Only those that the CLI shows: it folds warnings that share a summary into one."""
        return self._diagnostics("Warning", name)

    def _diagnostics(self, severity: str, name: str) -> str:
        found = (" ".join(each.split()) for each in _DIAGNOSTIC.split(self.run.output))
        about = f"with {GROUP}.{name},"
        return " ".join(each for each in found if each.startswith(severity) and about in each)


class Stack:
    """A workspace that is pointed at a sandbox."""

    def __init__(
        self,
        home: Path,
        cli: Path,
        sandbox: Sandbox,
        names: Mapping[str, str],
        aws_version: str = toolchain.AWS_PROVIDER_VERSION,
    ) -> None:
        self._aws_version = aws_version
        self.workspace = abridged.offer(Workspace(home, cli, sandbox.environment()), aws_version)
        self.sandbox = sandbox
        self.names = names
        self._required: set[str] = set()

    def declare(self, provider: str, groups: Mapping[str, Mapping], /, **blocks: object) -> None:
        """`blocks` are further top-level blocks, in the JSON syntax."""
        line = {} if provider == AWS else {"provider": provider}
        bodies = {name: {**line, **body} for name, body in groups.items()}
        resources = ({GROUP: bodies} if bodies else {}) | blocks.pop("resource", {})
        document = {
            "locals": self.names,
            **({"resource": resources} if resources else {}),
            **blocks,
        }
        self.workspace.write(json.dumps(document, indent=2), "main.tf.json")
        self.require(provider)

    def require(self, *providers: str) -> None:
        if self._required.issuperset(providers):
            return
        self._required.update(providers)
        required = {name: {"source": _SOURCES[name]} for name in sorted(self._required)}
        document = {"terraform": {"required_providers": required}}
        self.workspace.write(json.dumps(document), "providers.tf.json")
        self.workspace.init()

    def beside(self, name: str) -> "Stack":
        """An empty workspace for the same sandbox."""
        home = self.workspace.home.with_name(f"{self.workspace.home.name}-{name}")
        return Stack(home, self.workspace.cli, self.sandbox, self.names, self._aws_version)

    def copy(self, name: str) -> "Stack":
        """Another checkout with the same state."""
        twin = self.beside(name)
        shutil.copytree(self.workspace.path, twin.workspace.path, symlinks=True, dirs_exist_ok=True)
        twin._required = set(self._required)
        return twin

    def plan(self) -> Report:
        """Saves it as SAVED_PLAN."""
        saved, before = self.workspace.path / SAVED_PLAN, len(self.sandbox.writes())
        run = self.workspace.plan(PARALLELISM, f"-out={SAVED_PLAN}")
        resources = []
        if run.code != 1:
            # Asking the CLI to show it would load the provider again.
            with zipfile.ZipFile(saved) as archive:
                resources = json.loads(archive.read("tfstate"))["resources"]
        return Report(run, _groups(resources), self.sandbox.writes()[before:])

    def apply(self, *arguments: str, check: bool = True) -> Report:
        before = len(self.sandbox.writes())
        run = self.workspace.apply(PARALLELISM, *arguments, check=check)
        return Report(run, _groups(self.workspace.resources()), self.sandbox.writes()[before:])

    def scale(self, name: str, size: int) -> None:
        """As an autoscaler would."""
        self.sandbox.call("SetDesiredCapacity", AutoScalingGroupName=name, DesiredCapacity=size)

    def tag_by_hand(self, name: str, key: str) -> None:
        where = {"ResourceId": name, "ResourceType": "auto-scaling-group"}
        tag = {"Key": key, "Value": "", "PropagateAtLaunch": True}
        self.sandbox.call("CreateOrUpdateTags", Tags=[tag | where])


def _groups(resources: list[dict]) -> dict[str, dict]:
    return {
        resource["name"]: instance["attributes"]
        for resource in resources
        for instance in resource["instances"]
        if resource["type"] == GROUP and "deposed" not in instance
    }

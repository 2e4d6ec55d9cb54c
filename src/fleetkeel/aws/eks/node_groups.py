"""Reads and sets the sizes of an EKS managed node group."""

from dataclasses import dataclass, replace
from typing import Any

from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core import durations
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules.sizing import Sizes, SizeWrite


@dataclass(frozen=True)
class NodeGroup:
    cluster: str
    name: str
    arn: str
    copy: Sizes
    """As EKS has them. Its desired size trails the group behind, where an autoscaler writes."""
    status: str
    issues: tuple[str, ...]
    group_names: tuple[str, ...]
    """Of the Auto Scaling group behind it. EKS makes one, while the node group is being created."""
    behind: Group | None = None
    """That group without its instances, if it was read."""

    @property
    def sizes(self) -> Sizes:
        return replace(self.copy, desired=self.behind.desired) if self.behind else self.copy

    @property
    def is_busy(self) -> bool:
        return self.status in ("CREATING", "UPDATING")


@dataclass(frozen=True)
class Update:
    is_running: bool
    failure: str = ""


def describe(aws: Region, cluster: str, name: str) -> NodeGroup | None:
    try:
        found = aws.eks.describe_nodegroup(clusterName=cluster, nodegroupName=name)["nodegroup"]
    except errors.AWS_ERRORS as error:
        if errors.code(error) != "ResourceNotFoundException":
            raise
        return None
    scaling = found["scalingConfig"]
    sizes = Sizes(scaling["minSize"], scaling["maxSize"], scaling["desiredSize"])
    issues = tuple(each["message"] for each in found.get("health", {}).get("issues", ()))
    names = tuple(each["name"] for each in found.get("resources", {}).get("autoScalingGroups", ()))
    return NodeGroup(cluster, name, found["nodegroupArn"], sizes, found["status"], issues, names)


def read(aws: Region, cluster: str, name: str) -> NodeGroup | None:
    """With the group behind it."""
    if not (found := describe(aws, cluster, name)):
        return None
    behind = aws.groups.named(found.group_names, instances=False).values()
    return replace(found, behind=next(iter(behind), None))


def read_when_idle(aws: Region, cluster: str, name: str, timeout: float) -> NodeGroup | None:
    """EKS takes one update at a time, and sizes read before a long one would be stale after it."""
    for group in polling.poll(aws.clock, timeout, lambda _: read(aws, cluster, name)):
        if group is None or not group.is_busy:
            return group
    raise _timed_out(name, "Another update", timeout)


def resize(aws: Region, group: NodeGroup, sizes: SizeWrite) -> str:
    """Returns the update's ID. botocore adds the client token that makes its retries safe."""
    named = zip(("minSize", "maxSize", "desiredSize"), sizes, strict=True)
    scaling: Any = {name: size for name, size in named if size is not None}
    reply = aws.eks.update_nodegroup_config(
        clusterName=group.cluster, nodegroupName=group.name, scalingConfig=scaling
    )
    return reply["update"]["id"]


def read_update(aws: Region, group: NodeGroup, update_id: str) -> Update:
    reply = aws.eks.describe_update(
        name=group.cluster, nodegroupName=group.name, updateId=update_id
    )
    status, found = reply["update"]["status"], reply["update"].get("errors", ())
    if status not in ("Failed", "Cancelled"):
        return Update(is_running=status != "Successful")
    reasons = " ".join([status, *(each["errorMessage"] for each in found)])
    return Update(is_running=False, failure=f"Update {update_id} of {group.name}: {reasons}")


def await_update(aws: Region, group: NodeGroup, update_id: str, timeout: float) -> Update:
    for update in polling.poll(aws.clock, timeout, lambda _: read_update(aws, group, update_id)):
        if not update.is_running:
            return update
    raise _timed_out(group.name, f"Update {update_id}", timeout)


def _timed_out(name: str, what: str, timeout: float) -> Refusal:
    detail = (
        f"{what} of node group {name} is still running after {durations.spell(timeout)}. Apply "
        "again when it has ended, or raise the policy's `timeout`."
    )
    return Refusal(Problem("Timed out waiting for the node group", detail))

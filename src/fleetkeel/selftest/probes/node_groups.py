"""EKS managed node groups. Each probe adds an empty one of its own to the user's cluster."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from fleetkeel.aws import subnets
from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client import polling
from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group
from fleetkeel.selftest.cleaning import NODE_GROUP, TAG
from fleetkeel.selftest.lab import Lab
from fleetkeel.selftest.probe import Answer, Probes, Unanswered

PROBES = Probes()

CREATE_SECONDS = 480
TRAIL_SECONDS = 360
HOOK_SECONDS = 300
EKS_HOOK = "Terminate-LC-Hook"
_TOO_SOON = "The update ended too soon to tell. Run it again with --only."


def _describe(lab: Lab, cluster: str, name: str) -> Mapping[str, Any]:
    return lab.aws.eks.describe_nodegroup(clusterName=cluster, nodegroupName=name)["nodegroup"]


def _new_node_group(lab: Lab) -> Mapping[str, Any]:
    def active() -> Mapping[str, Any] | None:
        found = _describe(lab, cluster, name)
        if found["status"] not in ("CREATING", "ACTIVE"):
            issues = " ".join(each["message"] for each in found.get("health", {}).get("issues", ()))
            raise Unanswered(f"The node group is {found['status']}. {issues} Give another --eks.")
        return found if found["status"] == "ACTIVE" else None

    model = lab.site.node_group
    assert model is not None
    cluster, name = model.cluster, lab.run.new_name()
    create = partial(
        lab.aws.eks.create_nodegroup,
        clusterName=cluster,
        nodegroupName=name,
        # With the last managed node group that has a role, EKS also removes that role's access to
        # the cluster. So this must be a role that another managed node group keeps.
        nodeRole=model.role,
        subnets=model.subnets,
        scalingConfig={"minSize": 0, "maxSize": 1, "desiredSize": 0},
        instanceTypes=[lab.site.instance_type],
        amiType="AL2023_ARM_64_STANDARD" if lab.site.is_arm else "AL2023_x86_64_STANDARD",
        # The cluster's autoscaler finds every managed node group, and must not want this one.
        taints=[{"key": TAG, "value": "true", "effect": "NO_SCHEDULE"}],
        tags={TAG: lab.run.id},
    )
    lab.make(NODE_GROUP, name, create)
    return lab.poll("the node group to be created", active, CREATE_SECONDS)


def _group_behind(made: Mapping[str, Any]) -> str:
    return str(made["resources"]["autoScalingGroups"][0]["name"])


def _describe_again(lab: Lab, made: Mapping[str, Any]) -> Mapping[str, Any]:
    return _describe(lab, made["clusterName"], made["nodegroupName"])


def _raise_maximum(lab: Lab, made: Mapping[str, Any]) -> Callable[[], str]:
    """From 1 to 2. Returns what reads the status of that update."""
    cluster, name = made["clusterName"], made["nodegroupName"]
    update = lab.aws.eks.update_nodegroup_config(
        clusterName=cluster, nodegroupName=name, scalingConfig={"maxSize": 2}
    )["update"]["id"]

    def status() -> str:
        reply = lab.aws.eks.describe_update(name=cluster, nodegroupName=name, updateId=update)
        return reply["update"]["status"]

    return status


def _await_update(lab: Lab, status: Callable[[], str]) -> str:
    return lab.poll("the update to end", lambda: None if (now := status()) == "InProgress" else now)


@PROBES.add(
    "node-group-sizes-show-early",
    "Does a managed node group show new sizes before its update has succeeded?",
    expected=False,
    needs_eks=True,
)
def _shows_early(lab: Lab) -> Answer:
    made = _new_node_group(lab)
    status = _raise_maximum(lab, made)
    most = _describe_again(lab, made)["scalingConfig"]["maxSize"]
    if most == 2 and status() != "InProgress":
        raise Unanswered(_TOO_SOON)
    return Answer(most == 2, f"During an update from 1 to 2, it showed a maximum of {most}.")


@PROBES.add(
    "node-group-size-never-trails",
    "Does a managed node group show, within six minutes, a desired size that was set on its Auto "
    "Scaling group?",
    launches=True,
    needs_eks=True,
)
def _trails(lab: Lab) -> Answer:
    made = _new_node_group(lab)
    group = _group_behind(made)
    lab.stop_launching(group)
    lab.resize(group, 1)
    start = lab.aws.clock.now()
    for found in polling.poll(lab.aws.clock, TRAIL_SECONDS, lambda _: _describe_again(lab, made)):
        if found["scalingConfig"]["desiredSize"] == 1:
            return Answer(True, f"It did after {lab.aws.clock.now() - start:.0f} s.")
    return Answer(False, f"It still showed 0 after {TRAIL_SECONDS} s.")


@PROBES.add(
    "node-group-status-lags",
    "Is a managed node group UPDATING as soon as an update is accepted?",
    needs_eks=True,
)
def _is_updating(lab: Lab) -> Answer:
    made = _new_node_group(lab)
    status = _raise_maximum(lab, made)
    shown = _describe_again(lab, made)["status"]
    if shown != "UPDATING" and status() != "InProgress":
        raise Unanswered(_TOO_SOON)
    return Answer(shown == "UPDATING", f"During an update, it was {shown}.")


@PROBES.add(
    "node-group-update-resets-size",
    "Does an update that omits the desired size leave that of the Auto Scaling group alone?",
    launches=True,
    needs_eks=True,
)
def _keeps_size(lab: Lab) -> Answer:
    made = _new_node_group(lab)
    group = _group_behind(made)
    lab.stop_launching(group)
    lab.resize(group, 1)
    status = _raise_maximum(lab, made)
    if _describe_again(lab, made)["scalingConfig"]["desiredSize"]:
        raise Unanswered("EKS copied the size too soon to tell. Run it again with --only.")
    outcome, size = _await_update(lab, status), lab.settled(group).desired
    evidence = f"The update was {outcome}, and a size of 1 was then {size}."
    return Answer((outcome, size) == ("Successful", 1), evidence)


@PROBES.add(
    "node-group-update-undoes-changes",
    "Does a managed node group stay healthy through an update, and keep the tags, the suspension "
    "and the attachment that a move gives its Auto Scaling group?",
    needs_eks=True,
)
def _keeps_changes(lab: Lab) -> Answer:
    made, discovery = _new_node_group(lab), f"{marks.AUTOSCALER_PREFIX}enabled"
    name = _group_behind(made)
    target_group = lab.new_target_group(subnets.vpc(lab.aws, set(made["subnets"])))

    def undone(group: Group) -> list[str]:
        kept = {
            "a new tag": marks.RETIRED in group.tags,
            "a deleted tag": discovery not in group.tags,
            "the suspension": "AZRebalance" in group.suspended,
            "the attachment": target_group in group.attachments,
        }
        return [change for change, is_kept in kept.items() if not is_kept]

    writes.put_mark(lab.aws, name, marks.RETIRED, "")
    writes.delete_tags(lab.aws, name, [discovery])
    writes.suspend(lab.aws, name, ["AZRebalance"])
    lab.patiently(partial(writes.attach, lab.aws, name, {target_group: "elbv2"}))
    lab.until(name, "the changes to show", lambda group: not undone(group))
    outcome = _await_update(lab, _raise_maximum(lab, made))
    lost, health = undone(lab.settled(name)), _describe_again(lab, made)["status"]
    return Answer(
        (outcome, health, lost) == ("Successful", "ACTIVE", []),
        f"The update was {outcome}, left it {health}, and undid {', '.join(lost) or 'nothing'}.",
    )


@PROBES.add(
    "node-group-hook-holds-empty-nodes",
    "Does EKS's hook let an empty node go within five minutes, when it is terminated by its ID?",
    instances=1,
    needs_eks=True,
)
def _lets_go(lab: Lab) -> Answer:
    name = _group_behind(_new_node_group(lab))
    lab.resize(name, 1)
    instance_id = lab.instance(name, "InService").id
    writes.terminate_one(lab.aws, instance_id, decrement=True)
    start = lab.aws.clock.now()
    for group in lab.aws.groups.watch(name, HOOK_SECONDS):
        if group and all(each.state == "Terminating:Proceed" for each in group.instances):
            return Answer(True, f"It did after {lab.aws.clock.now() - start:.0f} s.")
    # Otherwise the instance would outlast the run.
    lab.aws.autoscaling.complete_lifecycle_action(
        AutoScalingGroupName=name,
        LifecycleHookName=EKS_HOOK,
        InstanceId=instance_id,
        LifecycleActionResult="CONTINUE",
    )
    return Answer(False, f"It still held it after {HOOK_SECONDS} s.")

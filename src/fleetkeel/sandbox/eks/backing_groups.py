"""The Auto Scaling group that EKS keeps behind each managed node group."""

from collections.abc import Callable
from typing import Any

from fleetkeel.sandbox.autoscaling.actions import groups, tags
from fleetkeel.sandbox.autoscaling.model import Region
from fleetkeel.sandbox.eks import termination_hook
from fleetkeel.sandbox.protocol.calls import Json

TRAIL_SECONDS = 300
"""How often EKS copies the group's desired size, which an autoscaler writes without telling it."""
POLL_SECONDS = 5
_SIZES = {"minSize": "MinSize", "maxSize": "MaxSize", "desiredSize": "DesiredCapacity"}


def name_of(node_group: Any) -> str:
    return f"eks-{node_group.nodegroup_name}-{node_group.uuid}"


def create(region: Region, node_group: Any) -> None:
    """`node_group` is moto's record."""
    name = name_of(node_group)
    with region.world.moto.backend("ec2", region.account, region.name) as ec2:
        template = ec2.create_launch_template(f"eks-{node_group.uuid}", "", {}, {})
        # moto lets a node group name subnets that do not exist.
        known = [each for zone in ec2.subnets.values() for each in zone]
        subnets = [each for each in node_group.subnets if each in known] or known[:1]
    source = {
        "LaunchTemplateSpecification": {"LaunchTemplateId": template.id, "Version": "1"},
        "Overrides": [{"InstanceType": each} for each in node_group.instance_types],
    }
    params = {
        **_sized(node_group, node_group.scaling_config),
        "MixedInstancesPolicy": {"LaunchTemplate": source},
        "VPCZoneIdentifier": ",".join(subnets),
        "Tags": _tags(node_group),
        "LifecycleHookSpecificationList": [termination_hook.SPECIFICATION],
    }
    groups.create_auto_scaling_group(region, params)
    node_group.resources["autoScalingGroups"] = [{"name": name}]
    termination_hook.answer(region.groups[name], node_group)
    _trail(region, node_group)


def _tags(node_group: Any) -> list[Json]:
    cluster = node_group.cluster_name
    values = {
        "eks:cluster-name": cluster,
        "eks:nodegroup-name": node_group.nodegroup_name,
        "k8s.io/cluster-autoscaler/enabled": "true",
        f"k8s.io/cluster-autoscaler/{cluster}": "owned",
        f"kubernetes.io/cluster/{cluster}": "owned",
    }
    return [{"Key": key, "Value": value} for key, value in values.items()]


def when_launched(region: Region, node_group: Any, then: Callable[[], object]) -> None:
    group = region.groups.get(name_of(node_group))
    if group is None or group.states["InService"] >= group.desired:
        then()
    else:
        region.world.timeline.after(POLL_SECONDS, lambda: when_launched(region, node_group, then))


def resize(region: Region, node_group: Any, sizes: Json) -> None:
    group = region.groups.get(name_of(node_group))
    if group and not group.deleting:
        groups.update_auto_scaling_group(region, _sized(node_group, sizes))


def restore(region: Region, node_group: Any) -> None:
    """Puts back EKS's tags, and resumes what others have suspended."""
    if group := region.groups.get(name_of(node_group)):
        group.tags = tags.merged(group, _tags(node_group))
        group.suspended.clear()
        group.touch()


def delete(region: Region, node_group: Any, then: Callable[[], object]) -> None:
    """Every node goes at once. The group is deleted only when they have, and `then` follows."""

    def proceed() -> None:
        name = name_of(node_group)
        if (group := region.groups.get(name)) is None:
            with region.world.moto.backend("ec2", region.account, region.name) as ec2:
                if (template := f"eks-{node_group.uuid}") in ec2.launch_template_name_to_ids:
                    ec2.delete_launch_template(template, None)
            then()
            return
        if not group.instances:
            params = {"AutoScalingGroupName": name, "ForceDelete": True}
            groups.delete_auto_scaling_group(region, params)
        region.world.timeline.after(POLL_SECONDS, proceed)

    resize(region, node_group, dict.fromkeys(_SIZES, 0))
    proceed()


def _sized(node_group: Any, sizes: Json) -> Json:
    return {"AutoScalingGroupName": name_of(node_group)} | {_SIZES[k]: v for k, v in sizes.items()}


def _trail(region: Region, node_group: Any) -> None:
    if node_group.status != "DELETING" and (group := region.groups.get(name_of(node_group))):
        if not group.switches["node-group-size-never-trails"]:
            node_group.scaling_config = node_group.scaling_config | {"desiredSize": group.desired}
        region.world.timeline.after(TRAIL_SECONDS, lambda: _trail(region, node_group))

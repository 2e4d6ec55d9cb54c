"""Records changes to instances: tallies, descriptions, events and activities."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from fleetkeel.sandbox.autoscaling.model import Activity, Group, Instance
from fleetkeel.sandbox.protocol.query import Frozen
from fleetkeel.sandbox.world.events import STOPPED_STATES, InstanceEvent

_GONE = ("Terminated", "Warmed:Terminated", "Detached")
_TEMPLATE_KEYS = ("LaunchTemplateId", "LaunchTemplateName", "Version")


def change(group: Group, instance: Instance, **fields: Any) -> None:
    """The only way to change an instance's state, health, protection, weight or listing."""
    old_state = instance.state
    if old_state:
        _tally(group, instance, -1)
    for name, value in fields.items():
        setattr(instance, name, value)
    if instance.state != "InService":
        instance.outgoing = False
    if instance.state != "Pending":
        instance.listed = True
    if instance.state in _GONE:
        for index in (group.instances, group.views, group.region.owners):
            index.pop(instance.id, None)
    else:
        _tally(group, instance, 1)
        group.instances[instance.id] = instance
        if instance.listed:
            group.views[instance.id] = _view(group, instance)
        group.region.owners[instance.id] = group
    if instance.state != old_state:
        _announce(group, instance, old_state)
    group.touch()


def reweigh(group: Group, weights: dict[str, int | None]) -> None:
    """New weights apply to running instances; a type that was removed keeps its last."""
    unweighted = not any(weights.values())
    for instance in list(group.instances.values()):
        old = instance.blueprint
        weight = None if unweighted else weights.get(old.instance_type, old.weight)
        if weight != old.weight:
            change(group, instance, blueprint=replace(old, weight=weight))


def begin(group: Group, description: str, cause: str, zone: str = "") -> Activity:
    group.region.activity_count += 1
    number = group.region.activity_count
    activity = Activity(group.world.uuid(), number, description, cause, group.now, zone=zone)
    group.activities.append(activity)
    return activity


def report(instance: Instance, status: str) -> None:
    if instance.activity:
        instance.activity.status = status


def finish(
    group: Group, instance: Instance, status: str = "Successful", message: str | None = None
) -> None:
    if activity := instance.activity:
        activity.status, activity.message, activity.ended = status, message, group.now
        instance.activity = None


def _announce(group: Group, instance: Instance, old_state: str) -> None:
    blueprint = instance.blueprint
    event = InstanceEvent(
        *(group.now, group.name, instance.id, instance.zone, instance.weight),
        *(old_state or None, instance.state, tuple(group.hooks)),
        instance_type=blueprint.instance_type,
        template=blueprint.template[1] if blueprint.template else None,
        version=blueprint.version,
        launch_configuration=blueprint.launch_configuration,
        node_group=group.tags.get("eks:nodegroup-name", {}).get("Value"),
    )
    group.world.instance_events.announce(event)
    if instance.state == "Terminated":
        # Whoever registered it, a load balancer lets go of an instance that no longer exists.
        group.region.terminated.add(instance.id)
        drop_target(group, instance)


def drop_target(group: Group, instance: Instance) -> None:
    for targets in group.region.targets.values():
        targets.deregister(instance.id)


def _tally(group: Group, instance: Instance, sign: int) -> None:
    group.states[instance.state] += sign
    if instance.state not in STOPPED_STATES:
        group.region.running[instance.blueprint.instance_type] += sign
    if instance.counted:
        group.capacity += sign * instance.weight
        group.zone_capacity[instance.zone] += sign * instance.weight
    for index, belongs in (
        (group.outgoing, instance.outgoing),
        (group.unhealthy, not instance.healthy and instance.state == "InService"),
    ):
        if belongs and sign > 0:
            index[instance.id] = instance
        elif belongs:
            del index[instance.id]


@lru_cache(maxsize=256)
def _template_view(template: tuple[str, str, str]) -> Frozen:
    return Frozen(zip(_TEMPLATE_KEYS, template, strict=True))


def _view(group: Group, instance: Instance) -> Frozen:
    blueprint = instance.blueprint
    view = Frozen(
        InstanceId=instance.id,
        InstanceType=blueprint.instance_type,
        AvailabilityZone=instance.zone,
        AvailabilityZoneId=group.region.zone_ids[instance.zone],
        LifecycleState=instance.state,
        HealthStatus="Healthy" if instance.healthy else "Unhealthy",
        ProtectedFromScaleIn=instance.protected,
    )
    if blueprint.template:
        view["LaunchTemplate"] = _template_view(blueprint.template)
    else:
        view["LaunchConfigurationName"] = blueprint.launch_configuration
    if blueprint.image:
        view["ImageId"] = blueprint.image
    by_unit = group.settings.get("DesiredCapacityType", "units") != "units"
    if blueprint.weight and not (by_unit and group.switches["unit-weights-not-reported"]):
        view["WeightedCapacity"] = str(blueprint.weight)
    return view

"""Instances' registrations with load balancers, and their health there."""

from collections.abc import Iterable

from fleetkeel.sandbox.autoscaling import ledger
from fleetkeel.sandbox.autoscaling.model import Attachment, Group, Instance, Region, Target


def register(group: Group, instance: Instance, attachments: Iterable[Attachment]) -> None:
    for attachment in attachments:
        if not attachment.removing:
            targets = group.region.targets.setdefault(attachment.identifier, {})
            targets[instance.id] = Target(group.name, instance.zone, group.now)


def deregister(group: Group, instance: Instance, identifiers: Iterable[str]) -> float:
    """Starts draining, and returns how long that will take."""
    seconds = 0.0
    for identifier in identifiers:
        targets = group.region.targets.get(identifier, {})
        if instance.id in targets:
            seconds = group.world.timing.drain
            _drain(group, targets, instance.id)
    return seconds


def _drain(group: Group, targets: dict[str, Target], instance_id: str) -> None:
    target = targets[instance_id]
    target.draining = True

    def remove() -> None:
        if targets.get(instance_id) is target:
            del targets[instance_id]

    group.world.timeline.after(group.world.timing.drain, remove)


def health(region: Region, identifier: str, instance_id: str) -> str:
    """In ELBv2's words."""
    world = region.world
    target = region.targets.get(identifier, {}).get(instance_id)
    if target is None:
        return "unused"
    if target.draining:
        return "draining"
    if world.timeline.now < target.registered + world.timing.health_check:
        return "initial"
    faults = (rule.effect for rule in world.faults.targets if rule.active)
    failing = any(fault.hits(identifier, target.group, instance_id) for fault in faults)
    return "unhealthy" if failing else "healthy"


def attachment_state(group: Group, attachment: Attachment) -> str:
    if attachment.removing:
        return "Removing"
    if attachment.at_creation:
        return "InService"
    if group.now < attachment.attached + group.world.timing.health_check / 2:
        return "Adding"
    states = (health(group.region, attachment.identifier, each) for each in group.instances)
    return "InService" if "healthy" in states else "Added"


def check_health(group: Group) -> None:
    """Marks the instances that fail a load balancer's check, if the group heeds those."""
    kinds = group.settings["HealthCheckType"]
    if not group.allows("HealthCheck") or ("ELB" not in kinds and "VPC_LATTICE" not in kinds):
        return
    for instance in list(group.instances.values()):
        if instance.state == "InService" and instance.healthy and past_grace(group, instance):
            states = (health(group.region, each, instance.id) for each in group.attachments)
            if "unhealthy" in states:
                ledger.change(group, instance, healthy=False)


def past_grace(group: Group, instance: Instance) -> bool:
    return bool(group.now >= instance.in_service_since + group.settings["HealthCheckGracePeriod"])

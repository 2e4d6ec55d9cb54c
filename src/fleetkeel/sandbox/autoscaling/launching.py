"""Chooses a zone and an instance type for each launch, and fails it if a fault says so."""

from collections import Counter

from fleetkeel.sandbox.autoscaling import ledger, lifecycle, quotas, sources
from fleetkeel.sandbox.autoscaling.model import Blueprint, Group
from fleetkeel.sandbox.protocol.errors import AwsError


def launch(group: Group, amount: int, cause: str, warm: bool = False) -> None:
    """Adds `amount` units of capacity, or as much as can be had until the next try."""
    if group.retry or not group.allows("Launch"):
        return
    settings = sources.in_use(group)
    try:
        blueprints = sources.blueprints(group.region, settings)
    except AwsError as error:
        _record_failure(group, cause, "Failed", f"{error.message} Launching EC2 instance failed.")
        lifecycle.delay_launches(group, error.message)
        return
    options = {zone: list(blueprints) for zone in settings["AvailabilityZones"]}
    load = Counter(group.zone_capacity)
    strategy = settings["AvailabilityZoneDistribution"].get("CapacityDistributionStrategy")
    distribution = settings.get("MixedInstancesPolicy", {}).get("InstancesDistribution", {})
    diversified = distribution.get("OnDemandPercentageAboveBaseCapacity", 100) < 100
    while amount > 0:
        zones = list(options)
        if strategy == "balanced-only":
            least = min(load[zone] for zone in zones)
            zones = [zone for zone in zones if load[zone] == least]
        zone = min((zone for zone in zones if options[zone]), key=load.__getitem__, default=None)
        if zone is None:
            lifecycle.delay_launches(group, group.last_failure)
            return
        spot = diversified and group.capacity >= distribution["OnDemandBaseCapacity"]
        blueprint = options[zone][len(group.instances) % len(options[zone]) if spot else 0]
        if not within_quota(group, blueprint, cause):
            return
        if not _fails(group, options, zone, blueprint, cause):
            lifecycle.launch(group, zone, blueprint, cause, warm)
            load[zone] += blueprint.weight or 1
            amount -= blueprint.weight or 1


def within_quota(group: Group, blueprint: Blueprint, cause: str) -> bool:
    """If it cannot launch, this records the failure, and the group tries again later."""
    if message := quotas.refusal(group.region, blueprint.instance_type):
        _record_failure(group, cause, "Failed", message)
        lifecycle.delay_launches(group, message)
    return not message


def _fails(
    group: Group, options: dict[str, list[Blueprint]], zone: str, blueprint: Blueprint, cause: str
) -> bool:
    """If a fault hits, records it and strikes out every option that it covers."""
    for rule in group.world.faults.launches:
        fault = rule.effect
        if rule.active and fault.hits(group.name, blueprint.version, zone, blueprint.instance_type):
            rule.use()
            _record_failure(group, cause, fault.status, fault.message, zone)
            for place, kinds in options.items():
                kinds[:] = [
                    kind
                    for kind in kinds
                    if not fault.hits(group.name, kind.version, place, kind.instance_type)
                ]
            return True
    return False


def _record_failure(group: Group, cause: str, status: str, message: str, zone: str = "") -> None:
    description = f"Launching a new EC2 instance.  Status Reason: {message}"
    activity = ledger.begin(group, description, cause, zone)
    activity.status, activity.message, activity.ended = status, message, group.now
    group.last_failure = message

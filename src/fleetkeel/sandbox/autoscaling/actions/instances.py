"""Calls about particular instances."""

from fleetkeel.sandbox.autoscaling import ledger, lifecycle, targets
from fleetkeel.sandbox.autoscaling.actions import activities
from fleetkeel.sandbox.autoscaling.actions.registry import action, page
from fleetkeel.sandbox.autoscaling.model import COUNTED_STATES, Activity, Group, Instance, Region
from fleetkeel.sandbox.protocol.calls import Json
from fleetkeel.sandbox.protocol.errors import check_batch, check_choice, invalid, violation

_DECREMENT = "ShouldDecrementDesiredCapacity"


@action
def describe_auto_scaling_instances(region: Region, params: Json) -> Json:
    ids = params.get("InstanceIds")
    check_batch(ids or (), 50, "instance ids")
    groups = region.groups.values()
    found = [(each, g) for g in groups for each in (g.views.keys() & ids if ids else g.views)]
    found, token = page(region, params, found, lambda pair: pair[0], (50, 50))
    described = [
        group.views[each]
        | {"AutoScalingGroupName": group.name}
        # Unlike the group's own description, this call gives the health in capitals.
        | {"HealthStatus": group.views[each]["HealthStatus"].upper()}
        for each, group in found
    ]
    return {"AutoScalingInstances": described, "NextToken": token}


@action
def terminate_instance_in_auto_scaling_group(region: Region, params: Json) -> Json:
    if "InstanceId" not in params and region.world.switches["batch-termination-refused"]:
        raise violation(None, "instanceId", "not be null")
    if ("InstanceId" in params) == ("InstanceIds" in params):
        raise invalid("You must specify either InstanceId or InstanceIds.")
    if "InstanceIds" in params and "AutoScalingGroupName" not in params:
        raise invalid("AutoScalingGroupName is required when you specify InstanceIds.")
    ids = params.get("InstanceIds") or [params.get("InstanceId")]
    named = "AutoScalingGroupName" in params
    group = region.group(params) if named else _owner(region, ids[0])
    check_batch(ids, 100, "instance ids")
    batches = [[each] for each in ids] if group.switches["batch-terminates-partly"] else [ids]
    started = [each for batch in batches for each in _terminate(group, batch, params[_DECREMENT])]
    reply = _reply(group, started)
    return reply if "InstanceIds" in params else {"Activity": reply["Activities"][0]}


def _terminate(group: Group, ids: list[str], decrement: bool) -> list[Activity]:
    instances = _members(group, ids, 100)
    repeated = [each for each in instances if each.leaving and each.activity]
    by_fault = any(rule.active for rule in group.world.faults.double_decrements)
    if repeated and group.switches["second-termination-refused"] and not by_fault:
        raise invalid(f"The instance {repeated[0].id} is not in a state that can be terminated.")
    if decrement:
        _refuse_retained(instances)
        counted = [each for each in instances if each.state in COUNTED_STATES]
        again = by_fault or group.switches["second-termination-decrements"]
        _decrement(group, counted + repeated if again else counted, "Terminating")
    cause = "an instance was taken out of service in response to a user request"
    return [
        each.activity if each.activity and each.leaving else lifecycle.terminate(group, each, cause)
        for each in instances
    ]


def _refuse_retained(instances: list[Instance]) -> None:
    if retained := [each.id for each in instances if each.retained]:
        raise invalid(f"The desired capacity can't be decremented for retained {retained[0]}.")


@action
def set_instance_protection(region: Region, params: Json) -> None:
    group = region.group(params)
    instances = _members(group, params["InstanceIds"], 50)
    strict = group.switches["protecting-starting-refused"]
    for instance in instances:
        if instance.leaving or (strict and instance.state.startswith("Pending")):
            raise invalid(
                f"The instance {instance.id} is not in InService or EnteringStandby or Standby."
            )
    for instance in instances:
        ledger.change(group, instance, protected=params["ProtectedFromScaleIn"])


@action
def set_instance_health(region: Region, params: Json) -> None:
    check_choice(params["HealthStatus"], ("Healthy", "Unhealthy"), "healthStatus")
    group = _owner(region, params["InstanceId"])
    instance = group.instances[params["InstanceId"]]
    healthy = params["HealthStatus"] == "Healthy"
    respected = params.get("ShouldRespectGracePeriod", True)
    if healthy or not respected or targets.past_grace(group, instance):
        ledger.change(group, instance, healthy=healthy)


@action
def enter_standby(region: Region, params: Json) -> Json:
    group = region.changeable_group(params)
    instances = _in_state(group, params, "InService")
    if params[_DECREMENT]:
        _decrement(group, instances, "Placing in Standby an")
    cause = "an instance was moved to standby in response to a user request"
    return _reply(group, [lifecycle.enter_standby(group, each, cause) for each in instances])


@action
def exit_standby(region: Region, params: Json) -> Json:
    group = region.changeable_group(params)
    instances = _in_state(group, params, "Standby")
    if not group.allows("Launch"):
        raise invalid("Instances can't leave Standby while the Launch process is suspended.")
    size = group.desired + sum(each.weight for each in instances)
    if size > group.settings["MaxSize"]:
        raise invalid(f"Exiting Standby would raise the desired capacity above max size: {size}.")
    group.settings["DesiredCapacity"] = size
    cause = "an instance was moved out of standby in response to a user request"
    return _reply(group, [lifecycle.exit_standby(group, each, cause) for each in instances])


@action
def detach_instances(region: Region, params: Json) -> Json:
    group = region.changeable_group(params)
    instances = _in_state(group, params, "InService", "Standby", "Terminating:Retained")
    if params[_DECREMENT]:
        _refuse_retained(instances)
        _decrement(group, [each for each in instances if each.state == "InService"], "Detaching")
    cause = "an instance was detached in response to a user request"
    return _reply(group, [lifecycle.detach(group, each, cause) for each in instances])


def _owner(region: Region, instance_id: str) -> Group:
    if instance_id not in region.owners:
        raise invalid(
            f"Instance Id not found - No managed instance found for instance ID: {instance_id}"
        )
    return region.owners[instance_id]


def _members(group: Group, ids: list[str], limit: int) -> list[Instance]:
    check_batch(ids, limit, "instance ids")
    if not ids:
        raise invalid("At least one instance ID is required.")
    for each in ids:
        if each not in group.instances:
            raise invalid(f"The instance {each} is not part of Auto Scaling group {group.name}.")
        if group.instances[each].warm:
            raise invalid(f"The instance {each} is in a warm pool, where this call does not work.")
    return [group.instances[each] for each in dict.fromkeys(ids)]


def _in_state(group: Group, params: Json, *states: str) -> list[Instance]:
    instances = _members(group, params.get("InstanceIds", []), 20)
    for instance in instances:
        if instance.state not in states:
            raise invalid(f"The instance {instance.id} is not in {' or '.join(states)}.")
    return instances


def _decrement(group: Group, instances: list[Instance], verb: str) -> None:
    low = group.settings["MinSize"]
    # Weights can overshoot the desired capacity, so the last instance may weigh more than is left.
    size = max(group.desired - sum(each.weight for each in instances), 0)
    if instances and (size < low or group.desired == 0):
        raise invalid(
            f"Currently, desiredSize is {group.desired} and minSize is {low}. {verb} instance "
            "without replacement will violate group's min size constraint. Either set "
            "shouldDecrement flag to false or lower group's min size."
        )
    group.settings["DesiredCapacity"] = size
    group.touch()


def _reply(group: Group, started: list[Activity]) -> Json:
    return {"Activities": [activities.describe(group, each) for each in started]}

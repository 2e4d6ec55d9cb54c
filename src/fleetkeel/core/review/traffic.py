"""Whether each target group and load balancer keeps its instances."""

from collections.abc import Iterator
from itertools import accumulate

from fleetkeel.core.review import groups
from fleetkeel.core.review import resource_types as types
from fleetkeel.core.review.fleet import Fleet
from fleetkeel.core.review.groups import PlannedGroup, falls_short, number, text
from fleetkeel.core.review.needs import KEEP_IT, SAVED_PLAN_TELLS, about
from fleetkeel.core.review.neighbours import target_of
from fleetkeel.core.review.order import Answer, destroying
from fleetkeel.core.review.plan import Action, Resource
from fleetkeel.core.review.report import Finding, Kind, danger, judged, warning
from fleetkeel.core.review.resizing import least_capacity
from fleetkeel.core.review.secrets import code
from fleetkeel.core.review.successors import Successor
from fleetkeel.core.rules import ownership
from fleetkeel.core.schema.group import ATTACHMENTS
from fleetkeel.core.values import UNKNOWN


def of_staying(group: PlannedGroup, fleet: Fleet) -> Iterator[Finding]:
    resources = _destroyed_attachments(group, fleet)
    coming = fleet.neighbours.coming_to(group, *types.ATTACHMENTS)
    again = {target_of(each.after) for each in coming} & resources.keys()
    again |= {target for target, old in resources.items() if _may_return(target, old, fleet)}
    for target in sorted(fleet.detached(group) & fleet.attached(group)):
        finding = _lost(target, group, fleet, "The apply detaches the group from")
        if target in again:
            finding = _made_again(target, group, fleet)
        yield about(finding, resources.get(target, ()))
    unknown = [name for name in ATTACHMENTS if group.after[name] is UNKNOWN and group.before[name]]
    # Fleetkeel also marks those that are not configured, and keeps an old one until the new serves.
    if unknown and not group.resource.is_fleetkeel:
        message = f"`{unknown[0]}` is not known until apply, so the group may lose attachments."
        yield warning(Kind.ATTACHMENT_LOST, message)


def _may_return(target: str, attachments: list[Resource], fleet: Fleet) -> bool:
    """A target that is not known yet may be the same one, unless the plan destroys that."""
    is_unknown = any(each.is_created and not target_of(each.after) for each in attachments)
    return is_unknown and not fleet.neighbours.is_balancer_destroyed(target)


def _made_again(target: str, group: PlannedGroup, fleet: Fleet) -> Finding:
    message = (
        f"The plan destroys the attachment to {fleet.secrets.code(target)} and creates it again. "
        "The instances leave it: for a while if the destroy comes first, and for good if it "
        "comes last, although the apply then succeeds."
    )
    return judged(bool(group.capacity), Kind.CREATE_UNDONE, message, KEEP_IT)


def not_carried_over(old: PlannedGroup, successor: Successor, fleet: Fleet) -> set[str]:
    new = successor.group
    separate = fleet.neighbours.coming_to(new, *types.ATTACHMENTS)
    kept = {target_of(each.after) for each in separate}
    if successor.is_new:
        kept |= groups.attachments(new.after)
    else:
        kept |= fleet.attached(new) - fleet.detached(new)
    if successor.is_handed_over_to:
        kept |= fleet.attached(old) - _refused(old, new)
    return fleet.attached(old) - kept


def _refused(old: PlannedGroup, new: PlannedGroup) -> set[str]:
    """What a successor does not inherit: the attachments that the same change removes."""
    refused = set[str]()
    for name in ATTACHMENTS:
        if not new.policy.exclusive.isdisjoint((name, "traffic_source")):
            refused |= ownership.live_entries(name, old.now).keys()
        elif new.resource is old.resource and new.after[name] is not UNKNOWN:
            refused |= groups.keys(name, old.before) - groups.keys(name, new.after)
    return refused


def of_destroyed(old: PlannedGroup, successor: Successor, fleet: Fleet) -> Iterator[Finding]:
    lost, resources = not_carried_over(old, successor, fleet), _destroyed_attachments(old, fleet)
    for target in sorted(fleet.attached(old)):
        if target in lost:
            yield _lost(target, old, fleet, "The successor is not attached to")
        elif _serves_already(target, successor, fleet):
            continue
        elif target in resources:
            for attachment in resources[target]:
                yield from _detached_early(attachment, old, successor, fleet)
        elif not successor.is_handed_over_to and not _waits_for(target, successor):
            yield _gap(target, fleet)


def of_swapped(old: PlannedGroup, fleet: Fleet) -> Iterator[Finding]:
    """A new node group's own group has no name yet, and nothing waits for its targets."""
    created = (each for each in fleet.plan.of_type(*types.ATTACHMENTS) if each.is_created)
    unnamed = (each for each in created if not text(each.after["autoscaling_group_name"]))
    coming = {target_of(each.after) for each in unnamed}
    for target in sorted(fleet.attached(old)):
        if target in coming:
            yield _gap(target, fleet)
        else:
            yield _lost(target, old, fleet, "The successor is not attached to")


def _destroyed_attachments(group: PlannedGroup, fleet: Fleet) -> dict[str, list[Resource]]:
    found: dict[str, list[Resource]] = {}
    for each in fleet.neighbours.of(group, *types.ATTACHMENTS):
        if each.is_destroyed:
            found.setdefault(target_of(each.before), []).append(each)
    return found


def _serves_already(target: str, successor: Successor, fleet: Fleet) -> bool:
    new = successor.group
    is_attached = not successor.is_new and target in fleet.attached(new) - fleet.detached(new)
    return is_attached and not falls_short(successor.capacity or 0, successor.burden)


def _is_served_by_others(target: str, group: PlannedGroup, fleet: Fleet) -> bool:
    totals = accumulate(map(least_capacity, fleet.serving[target]))
    return any(not falls_short(total, group.capacity) for total in totals)


def _lost(target: str, group: PlannedGroup, fleet: Fleet, opening: str) -> Finding:
    message = f"{opening} {fleet.secrets.code(target)}"
    if fleet.neighbours.is_balancer_destroyed(target):
        return warning(Kind.ATTACHMENT_LOST, f"{message}, which the plan destroys too.")
    if not group.capacity or _is_served_by_others(target, group, fleet):
        return warning(Kind.ATTACHMENT_LOST, f"{message}.")
    message += ", and no other group in the plan gives it as many instances."
    return danger(Kind.ATTACHMENT_LOST, message, "Keep it attached, unless it takes no traffic.")


def _waits_for(target: str, successor: Successor) -> bool:
    """Whether creating the successor lasts until its instances are healthy in the target."""
    after = successor.group.after
    if not successor.is_new or target not in groups.attachments(after):
        return False
    return bool(number(after["wait_for_elb_capacity"]) or number(after["min_elb_capacity"]))


def _gap(target: str, fleet: Fleet) -> Finding:
    message = (
        "Nothing waits for the successor's instances to be healthy in "
        f"{fleet.secrets.code(target)} before the old ones leave it."
    )
    remedy = (
        "Give both groups a Fleetkeel `lineage`, or attach in the group's own block and set "
        "`wait_for_elb_capacity`."
    )
    return danger(Kind.TRAFFIC_GAP, message, remedy)


def _detached_early(
    attachment: Resource, old: PlannedGroup, successor: Successor, fleet: Fleet
) -> Iterator[Finding]:
    """An attachment depends on its group, so the best that it can do is to outlast the create."""
    target, name = target_of(attachment.before), code(attachment.address)
    answer = successor.is_ready_before(destroying(attachment), fleet)
    if not successor.is_new:
        message = (
            f"The apply destroys {name} before the group, and the successor does not yet have "
            f"as many instances in {fleet.secrets.code(target)}."
        )
        remedy = "Attach the successor and grow it first, as `fleetkeel shift` does."
        finding = danger(Kind.DESTROYED_EARLY, message, remedy)
    elif not (successor.is_handed_over_to or _waits_for(target, successor)) or answer is Answer.NO:
        message = (
            f"The apply can destroy {name} before the successor serves, which takes every old "
            f"instance out of {fleet.secrets.code(target)} at once."
        )
        remedy = (
            "Give the attachment `create_before_destroy`, as `fleetkeel adopt` does, and the "
            "groups a `lineage`. Apply that first."
        )
        finding = danger(Kind.DESTROYED_EARLY, message, remedy)
    elif answer is not Answer.YES:
        finding = _unknown_order(name, old)
    else:
        return
    yield about(finding, [attachment])


def _unknown_order(name: str, old: PlannedGroup) -> Finding:
    message = (
        f"The plan does not show whether {name} has `create_before_destroy`. Without it, the old "
        "instances stop serving before the successor exists."
    )
    # The same run of `adopt` writes both, so the one in state vouches for the other.
    was_arranged = bool(old.before["outlived_by"]) and old.resource.action is Action.DESTROY
    if was_arranged:
        message += " The group has `outlived_by`, so `fleetkeel adopt` has probably set it."
    return judged(not was_arranged, Kind.ORDER_UNKNOWN, message, SAVED_PLAN_TELLS)

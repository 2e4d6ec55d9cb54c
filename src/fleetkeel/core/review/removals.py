"""Reviews a group that the plan destroys or replaces."""

from collections.abc import Iterator

from fleetkeel.core.review import groups, losses, needs, swaps, traffic
from fleetkeel.core.review import resource_types as types
from fleetkeel.core.review.fleet import Fleet, figure
from fleetkeel.core.review.groups import PlannedGroup, falls_short, number, text
from fleetkeel.core.review.order import Answer, destroying, writing
from fleetkeel.core.review.report import (
    Finding,
    Instances,
    Kind,
    Lost,
    Outcome,
    Size,
    danger,
    warning,
)
from fleetkeel.core.review.secrets import code
from fleetkeel.core.review.successors import Successor
from fleetkeel.core.review.swaps import Newcomer
from fleetkeel.core.rules import ownership
from fleetkeel.core.schema.group import HOOKS

_USE_A_LINEAGE = "Adopt the group and apply the tag `fleetkeel:lineage` first."


def review(old: PlannedGroup, successor: Successor | None, fleet: Fleet) -> Outcome:
    lost = _lost(old, successor, fleet)
    findings = [*losses.staleness(old)]
    node_group = None if successor else swaps.for_group(old, fleet)
    if old.capacity and node_group:
        findings += _swap(old, node_group, fleet)
    elif old.capacity:
        findings += _dangers(old, successor, fleet)
    if successor:
        findings += losses.of_entries(lost, "The successor lacks")
    policy = fleet.draining(old)
    drain = policy.drain if policy.drains("destroy") else None
    size, label = Size(old.capacity, 0, old.hides_size), None
    if successor:
        size = Size(old.capacity, successor.final_capacity, successor.hides_size)
        label = successor.label
    elif node_group:
        size = Size(old.capacity, node_group.size, old.hides_size or node_group.hides_size)
        label = node_group.resource.address
    return Outcome(
        old.resource,
        fleet.secrets.hide(old.name),
        size,
        Instances.TERMINATED,
        label,
        drain and fleet.secrets.hide(drain),
        lost,
        old.was_read_live,
        tuple(findings),
    )


def _lost(old: PlannedGroup, successor: Successor | None, fleet: Fleet) -> Lost:
    if successor is None:
        return Lost(fleet.hidden(fleet.attached(old)))
    new = successor.group
    hooks = {text(each.after["name"]) for each in fleet.neighbours.coming_to(new, types.HOOK)}
    hooks |= groups.keys(HOOKS, new.after) if successor.is_new else fleet.hooks(new).keys()
    separate = fleet.neighbours.coming_to(new, types.TAG)
    kept = {*new.tags_after, *(key for each in separate for key in groups.keys("tag", each.after))}
    is_unknown = successor.is_new and not ownership.has_known_keys("tag", new.after["tag"])
    tags = {key for key in old.tags.keys() - kept if not ownership.is_reserved("tag", key)}
    return Lost(
        fleet.hidden(traffic.not_carried_over(old, successor, fleet)),
        () if is_unknown else fleet.hidden(tags),
        fleet.hidden(fleet.hooks(old).keys() - hooks),
    )


def _dangers(old: PlannedGroup, successor: Successor | None, fleet: Fleet) -> Iterator[Finding]:
    is_drained = fleet.draining(old).drains("destroy")
    if successor is None:
        yield _no_successor(old, fleet)
    elif successor.is_handed_over_to:
        yield from _handover(old, successor, fleet)
    else:
        yield from _bare_replacement(old, successor, fleet)
    if not is_drained:
        yield from losses.undrained(old, fleet, "The old nodes are terminated", "destroy")
    if successor:
        yield from traffic.of_destroyed(old, successor, fleet)
    if successor or is_drained:  # Otherwise everything ends at once, and the order is no matter.
        yield from needs.of_destroyed(old, fleet)


def _swap(old: PlannedGroup, new: Newcomer, fleet: Fleet) -> Iterator[Finding]:
    size, is_hidden = Size(old.capacity, new.size), old.hides_size or new.hides_size
    yield from swaps.dangers(old.resource, new.resource, size, is_hidden, fleet)
    if not fleet.draining(old).drains("destroy"):
        yield from losses.undrained(old, fleet, "The old nodes are terminated", "destroy")
    yield from traffic.of_swapped(old, fleet)
    yield from needs.of_destroyed(old, fleet)


def _no_successor(old: PlannedGroup, fleet: Fleet) -> Finding:
    capacity = figure(old.capacity, old.hides_size)
    message = f"The group runs a capacity of {capacity}, and no group takes its place."
    remedy = "If it is meant to go, empty it first, so that a mistake can be undone."
    if lineage := old.last_policy.lineage:
        message += (
            f" Its lineage, {fleet.secrets.code(lineage)}, has no other member in this plan"
            f"{' or in AWS' if old.was_read_live else ''}, so the destroy will be refused, but "
            "only after whatever depends on the group has been destroyed."
        )
        remedy = "Add its successor. If it is meant to go, empty it first."
    return danger(Kind.NO_SUCCESSOR, message, remedy)


def _handover(old: PlannedGroup, successor: Successor, fleet: Fleet) -> Iterator[Finding]:
    new, name = successor.group, code(successor.label)
    if successor.is_new:
        answer = fleet.order.is_after(writing(new.resource), destroying(old.resource))
        if answer is Answer.UNKNOWN:
            message = (
                "The plan does not show whether the group has `create_before_destroy`. Without "
                f"it, {name} cannot be created while the destroy waits for it, and the apply fails."
            )
            yield warning(Kind.ORDER_UNKNOWN, message, needs.SAVED_PLAN_TELLS)
        elif answer is not Answer.NO:
            message = (
                "The successor is created only after this group's destroy, which waits for it. "
                "The apply will fail, once whatever depends on the group has been destroyed."
            )
            yield danger(Kind.APPLY_FAILS, message, "Apply `create_before_destroy` to it first.")
    most = number(new.after["max_size"])
    if most is None or successor.capacity is None:
        message = f"The plan does not show that {name} can take over this group's capacity."
        remedy = "Give it a known max_size, in the same units."
        yield danger(Kind.SIZE_UNKNOWN, message, remedy)
    elif most < successor.burden:
        limit, capacity = (figure(n, successor.hides_size) for n in (most, successor.burden))
        message = f"The successor's max_size is {limit}, and it must take over {capacity}."
        yield danger(Kind.SMALL_SUCCESSOR, message, "Raise the maximum, or shrink the group first.")


def _bare_replacement(old: PlannedGroup, successor: Successor, fleet: Fleet) -> Iterator[Finding]:
    remedy = _USE_A_LINEAGE
    if old.resource.is_fleetkeel:
        remedy = "Give both groups the same `lineage`, and apply it to this one first."
    answer = successor.is_ready_before(destroying(old.resource), fleet)
    if answer is not Answer.YES:
        message = (
            "Nothing in the plan makes the group's destroy wait until the successor is running."
        )
        yield danger(Kind.NOTHING_WAITS, message, remedy)
    elif not successor.is_new and successor.group.now.is_starting:
        message = "The successor's create never finished, so it may not be running."
        yield danger(Kind.NOTHING_WAITS, message, remedy)
    burden = figure(successor.burden, successor.hides_size)
    if successor.capacity is None:
        message = (
            f"The successor must take over {burden}, and the plan does not show its size in the "
            "same units."
        )
        yield danger(Kind.SIZE_UNKNOWN, message, remedy)
    elif falls_short(successor.capacity, successor.burden):
        start = figure(successor.capacity, successor.hides_size)
        verb = "starts at" if successor.is_new else "runs"
        message = f"No size is inherited: the successor {verb} {start}, in place of {burden}."
        yield danger(Kind.SMALL_SUCCESSOR, message, remedy)

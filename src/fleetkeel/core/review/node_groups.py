"""Reviews EKS managed node groups. EKS drains their nodes itself, but only up to a point."""

from collections.abc import Iterator
from typing import Literal

from fleetkeel.core.model.policy import Policy
from fleetkeel.core.review import resizing, swaps
from fleetkeel.core.review.fleet import Fleet, figure
from fleetkeel.core.review.groups import falls_short, number, text
from fleetkeel.core.review.plan import NODE_GROUP, NODE_GROUP_SIZE, Action, Resource
from fleetkeel.core.review.report import (
    Finding,
    Instances,
    Kind,
    Outcome,
    Size,
    danger,
    judged,
    warning,
)
from fleetkeel.core.review.swaps import Newcomer
from fleetkeel.core.rules.sizing import Sizes
from fleetkeel.core.values import Values, is_known, only

_SIZES = ("min_size", "max_size", "desired_size")
_ROLLS = ("version", "release_version", "launch_template")
_DRAINING = {"drain", "drain_on"}
_BRIEF_DRAIN = "EKS drains each node for a few minutes only, then ends it whatever budgets allow."


def review(resource: Resource, fleet: Fleet) -> Outcome:
    arn = text(resource.before.get("arn"))
    was_read_live = arn in fleet.live.node_groups
    recorded = _recorded(resource)
    now = (fleet.live.node_groups[arn] or Sizes(0, 0, 0)) if was_read_live else recorded
    instances, successor, after = Instances.KEPT, None, now.desired if resource.before else None
    findings: list[Finding] = []
    drain, handover = None, _handover(resource, fleet)
    if resource.is_destroyed and resource.type == NODE_GROUP:
        instances, successor = Instances.TERMINATED, swaps.for_node_group(resource, fleet)
        after = successor.size if successor else 0
        if handover:
            drain, after = _drain(handover, "destroy"), max(after or 0, now.desired)
    elif resource.action is Action.CREATE and resource.type == NODE_GROUP:
        after = number(_sizes(resource.after).get("desired_size"))
    elif resource.action is Action.UPDATE:
        after = _resized(resource, recorded, now).capacity
        if after is None or after < now.desired:
            drain = _drain(resource, "scale_in")
        if any(resource.before.get(name) != resource.after.get(name) for name in _ROLLS):
            instances = Instances.ROLLED
    is_hidden = _hides_size(resource) or bool(successor and successor.hides_size)
    if now.desired and handover:
        findings += _handing_over(handover, now.desired, is_hidden, drain)
    elif now.desired and instances is Instances.TERMINATED:
        findings += _removal(resource, successor, Size(now.desired, after), is_hidden, fleet)
    elif now.desired and drain:
        findings += _drained_cut(now.desired, after, is_hidden)
    elif now.desired:
        findings += _edit(resource, now.desired, after, is_hidden, instances)
    name = text((resource.before or resource.after)["node_group_name"])
    return Outcome(
        resource,
        fleet.secrets.hide(name) or None,
        Size(now.desired if resource.before else None, after, is_hidden),
        instances,
        successor.resource.address if successor else None,
        drain and fleet.secrets.hide(drain),
        was_read_live=was_read_live,
        findings=tuple(findings),
    )


def _sizes(values: Values) -> Values:
    return only(values["scaling_config"]) if "scaling_config" in values else values


def _recorded(resource: Resource) -> Sizes:
    least, most, desired = (_sizes(resource.before).get(name) or 0 for name in _SIZES)
    capacity = resource.before.get("live_capacity")
    return Sizes(least, most, desired if capacity is None else capacity)


def _hides_size(resource: Resource) -> bool:
    return not resource.sensitive.isdisjoint(("scaling_config", *_SIZES))


def _resized(resource: Resource, recorded: Sizes, now: Sizes) -> resizing.Resized:
    before, after = _sizes(resource.before), _sizes(resource.after)
    edits = resizing.edited(before, after, _SIZES)
    if resource.type == NODE_GROUP_SIZE:
        planned = (recorded.desired, number(after["live_capacity"]))
        last = before["desired_size"]
        return resizing.as_intended(edits, now, planned=planned, last=last, shared=True, limit=None)
    if not after:
        return resizing.Resized(None)
    # hashicorp/aws sends all three if any has changed, even a desired size under ignore_changes.
    is_sent = before != after
    return resizing.as_sent([after.get(name) if is_sent else None for name in _SIZES], now)


def _handover(old: Resource, fleet: Fleet) -> Resource | None:
    """The size resource whose update empties the node group before it is destroyed."""
    if old.type != NODE_GROUP or not old.is_destroyed or old.creates_first is False:
        return None
    found = (
        each
        for each in fleet.plan.of_type(NODE_GROUP_SIZE)
        if each.action is Action.UPDATE
        and each.before["arn"] == old.before["arn"]
        and each.after["node_group_arn"] not in (None, "", old.before["arn"])
        and each.after["node_group_creates_first"] is True
    )
    return next(found, None)


def _drain(resource: Resource, occasion: Literal["destroy", "scale_in"]) -> str | None:
    """Where a size resource drains the nodes that go, if the plan shows that it does."""
    spelt = resource.after.get("effective_policy")
    if not spelt or not is_known(spelt):
        return None
    policy = Policy.from_spelt({name: text(spelt.get(name)) for name in spelt.keys() & _DRAINING})
    return policy.drain if policy.drains(occasion) else None


def _handing_over(
    sizes: Resource, now: int, is_hidden: bool, drain: str | None
) -> Iterator[Finding]:
    if (most := number(sizes.after["max_size"])) is None or most < now:
        nodes = figure(now, is_hidden)
        message = f"The plan does not show that the successor's max_size has room for {nodes}."
        remedy = "Otherwise the handover is refused, and the old node group stays."
        yield warning(Kind.APPLY_FAILS, message, remedy)
    if not drain:
        yield warning(Kind.NO_DRAIN, _BRIEF_DRAIN)


def _drained_cut(now: int, after: int | None, is_hidden: bool) -> Iterator[Finding]:
    if after is None:
        message = "The size is not known until apply, so the node group may shrink."
        yield warning(Kind.SIZE_UNKNOWN, message)
    else:
        sizes = f"from {figure(now, is_hidden)} to {figure(after, is_hidden)}"
        yield judged(not after, Kind.SCALE_IN, f"The node group shrinks {sizes}.")


def _removal(
    old: Resource, new: Newcomer | None, size: Size, is_hidden: bool, fleet: Fleet
) -> Iterator[Finding]:
    if new is None:
        nodes = figure(size.now or 0, is_hidden)
        message = f"The node group runs {nodes} nodes, and the plan adds none in its place."
        remedy = "Empty it first, with `fleetkeel shift`."
        yield danger(Kind.NO_SUCCESSOR, f"{message} {_BRIEF_DRAIN}", remedy)
        return
    yield from swaps.dangers(old, new.resource, size, is_hidden, fleet)
    yield warning(Kind.NO_DRAIN, _BRIEF_DRAIN)


def _edit(
    resource: Resource, now: int, after: int | None, is_hidden: bool, instances: Instances
) -> Iterator[Finding]:
    if after is None:
        message = "The size is not known until apply, so the node group may shrink by any amount."
        yield danger(Kind.SIZE_UNKNOWN, message, "Apply what it depends on first.")
    elif after < now:
        sizes = f"from {figure(now, is_hidden)} to {figure(after, is_hidden)}"
        message = f"The node group shrinks {sizes}. {_BRIEF_DRAIN}"
        yield judged(falls_short(after, now), Kind.SCALE_IN, message)
    if instances is Instances.ROLLED and resource.after["force_update_version"] is True:
        message = "With `force_update_version`, EKS ends nodes whose pods a budget protects."
        yield warning(Kind.NO_DRAIN, message)

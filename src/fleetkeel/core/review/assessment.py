"""Puts a whole review together."""

from collections.abc import Iterator
from dataclasses import replace

from fleetkeel.core.problems import Problem
from fleetkeel.core.review import edits, node_groups, removals, successors
from fleetkeel.core.review.fleet import Fleet
from fleetkeel.core.review.groups import PlannedGroup, text
from fleetkeel.core.review.live import Live
from fleetkeel.core.review.plan import NODE_GROUP, NODE_GROUP_SIZE, Action, Plan
from fleetkeel.core.review.report import PODS_NOT_CHECKED, Outcome, Report, Severity, Size
from fleetkeel.core.review.resizing import starting_size
from fleetkeel.core.review.secrets import listed
from fleetkeel.core.values import UNKNOWN, Value, Values, is_known, only

_WITHOUT_AWS = (
    "So sizes are those that the plan saw, and attachments, tags and hooks that it does not "
    "record are unknown."
)


def assess(plan: Plan, live: Live) -> Report:
    fleet = Fleet(plan, live)
    existing = list(_existing(fleet))
    predecessors = {each.successor: each for each in existing if each.successor}
    outcomes = [
        *existing,
        *(_new(group, predecessors, fleet) for group in fleet.groups if not group.before),
        *(node_groups.review(each, fleet) for each in plan.of_type(NODE_GROUP, NODE_GROUP_SIZE)),
    ]
    outcomes = list(_paired(outcomes))
    shown = [_worst_first(each) for each in outcomes if _is_affected(each)]
    shown.sort(key=lambda each: [not each.count(severity) for severity in Severity])
    untouched = [each for each in outcomes if not _is_affected(each)]
    return Report(
        tuple(shown),
        sum(each.resource.type != NODE_GROUP_SIZE for each in untouched),
        (*plan.gaps, *_not_checked(shown, fleet)),
    )


def _existing(fleet: Fleet) -> Iterator[Outcome]:
    found = successors.match(fleet)
    for group in fleet.groups:
        if group.resource.is_destroyed:
            yield removals.review(group, found.get(group), fleet)
        elif group.before:
            yield edits.review(group, fleet)


def _new(group: PlannedGroup, predecessors: dict[str, Outcome], fleet: Fleet) -> Outcome:
    if predecessor := predecessors.get(group.resource.address):
        size = replace(predecessor.size, now=None)
    else:  # In the first of two applies, its predecessor stays.
        lineage = group.policy.lineage
        members = [each for each in fleet.groups if lineage and each.last_policy.lineage == lineage]
        nearby = [each for each in members if successors.shares_a_zone(group, each)]
        source = max(nearby or members, key=lambda each: each.capacity, default=None)
        is_hidden = group.hides_size or bool(source and source.hides_size)
        size = Size(None, starting_size(group, source), is_hidden)
    return Outcome(group.resource, fleet.secrets.hide(text(group.after["name"])) or None, size)


def _paired(outcomes: list[Outcome]) -> Iterator[Outcome]:
    staying = {each.resource.address: each.size for each in outcomes if each.resource.stays}
    named = {each.successor for each in outcomes}
    for each in outcomes:
        size = staying.get(each.successor or "")
        capacity = max(size.now or 0, size.after or 0) if size and size.now else 0
        is_successor = each.resource.address in named
        yield replace(each, successor_capacity=capacity, is_successor=is_successor)


def _is_affected(outcome: Outcome) -> bool:
    return outcome.resource.action is not Action.KEEP or bool(outcome.findings)


def _worst_first(outcome: Outcome) -> Outcome:
    ordered = sorted(outcome.findings, key=lambda each: each.severity is not Severity.DANGER)
    return replace(outcome, findings=tuple(ordered))


def _not_checked(shown: list[Outcome], fleet: Fleet) -> Iterator[str]:
    if any(each.resource.before and not each.was_read_live for each in shown):
        reasons = dict.fromkeys(_reason(each, fleet) for each in fleet.live.obstacles)
        which = "Some groups were" if any(e.was_read_live for e in shown) else "The live fleet was"
        yield " ".join((f"{which} not read.", *reasons, _WITHOUT_AWS))
    if unsized := [each.resource.address for each in shown if _lacks_size(each)]:
        yield (
            f"The plan holds a null for the size of {listed(unsized)}, so what it does to the "
            "running instances was not checked."
        )
    if any(each.drain for each in shown):
        yield PODS_NOT_CHECKED


def _lacks_size(outcome: Outcome) -> bool:
    """A live read makes up for the size before the change, but not for the one after it."""
    resource = outcome.resource
    is_unread = bool(resource.before) and not outcome.was_read_live
    is_updated = resource.action is Action.UPDATE
    return (is_unread and _size(resource.before) is None) or (
        is_updated and _size(resource.after) is None
    )


def _size(values: Values) -> Value:
    if scaling := values.get("scaling_config"):
        return only(scaling).get("desired_size") if is_known(scaling) else UNKNOWN
    live = values.get("live_capacity")
    return values.get("desired_capacity") if live is None else live


def _reason(obstacle: Problem, fleet: Fleet) -> str:
    # Having no credentials is an ordinary way to run a review, and calls for no advice.
    if not obstacle.detail or obstacle.summary == "No usable AWS credentials":
        return f"{obstacle.summary}."
    return f"{obstacle.summary}: {fleet.secrets.code(obstacle.detail.rstrip('.'))}."

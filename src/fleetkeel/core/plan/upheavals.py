"""Edits to which AWS responds by ending instances of its own choosing, which nothing can drain."""

from collections.abc import Iterator, Set

from fleetkeel.core.plan import reweighing
from fleetkeel.core.plan.updating import Change
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.values import Value, Values, is_known, only
from fleetkeel.core.wording import listed


def review(change: Change, zones_after: Set[str] | None) -> Iterator[Problem]:
    """`zones_after` are those that the group is left with, if the change moves it."""
    live, policy = change.situation.live, change.situation.wanted.policy
    for argument, edit in _edits(change, zones_after) if live.desired and policy.drain else ():
        detail = (
            f"This {edit}. AWS then ends instances of {live.name} by itself, and evicts no pods "
            "first. To have every node drained, replace the group in the same change, by giving it "
            "another name_prefix."
        )
        if policy.drains("refresh"):
            consent = " To accept the loss, apply this with drain_on = [] in the policy."
            yield Problem("AWS would end nodes without a drain", detail + consent, (argument,))
        else:
            yield warning("AWS may replace nodes without a drain", detail, (argument,))


def _edits(change: Change, zones_after: Set[str] | None) -> Iterator[tuple[str, str]]:
    live, settings = change.situation.live, change.settings
    mixed = settings.get("mixed_instances_policy")
    # What is not known yet is judged when Terraform plans again, just before it applies.
    is_settled = mixed and only(mixed) and is_known(only(mixed).get("instances_distribution"))
    if is_settled and _split(settings) != _split(live.arguments):
        yield "mixed_instances_policy", "changes how much of the group is On-Demand"
    if zones_after is not None:
        yield from _zone_edits(change, zones_after)
    lifetime, before = (each.get("max_instance_lifetime") for each in (settings, live.arguments))
    if isinstance(lifetime, int) and 0 < lifetime < (before or lifetime + 1):
        yield "max_instance_lifetime", "shortens how long an instance may live"
    if reweighing.may_shrink(change):
        yield (
            "mixed_instances_policy",
            "changes what the size counts, so that fewer instances fill it",
        )


def _zone_edits(change: Change, after: Set[str]) -> Iterator[tuple[str, str]]:
    live, wanted = change.situation.live, change.situation.wanted
    argument = next(
        n for n in ("vpc_zone_identifier", "availability_zones") if n in change.settings
    )
    if left := set(live.zones) - after:
        yield argument, f"takes the group out of {listed(left)}"
    declared = wanted.arguments["suspended_processes"]
    suspended = {*live.suspended, *(declared or () if is_known(declared) else ())}
    is_uneven = live.desired > len(live.zones)
    if (added := after - set(live.zones)) and is_uneven and "AZRebalance" not in suspended:
        yield argument, f"adds {listed(added)}, and AZRebalance is not suspended"


def _split(arguments: Values) -> list[Value]:
    given = only(only(arguments.get("mixed_instances_policy")).get("instances_distribution"))
    percent = given.get("on_demand_percentage_above_base_capacity")
    base = given.get("on_demand_base_capacity") or 0
    return [0, 100] if percent in (None, 100) else [base, percent]

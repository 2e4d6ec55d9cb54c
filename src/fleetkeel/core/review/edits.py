"""Reviews a group that stays: what its update does, and what happens around it."""

from collections.abc import Iterator

from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.model.situation import Observation, Situation
from fleetkeel.core.plan import refresh
from fleetkeel.core.review import groups, losses, needs, traffic
from fleetkeel.core.review import resource_types as types
from fleetkeel.core.review.fleet import Fleet, figure
from fleetkeel.core.review.groups import PlannedGroup, falls_short, items, number, text
from fleetkeel.core.review.plan import Action
from fleetkeel.core.review.report import (
    Finding,
    Instances,
    Kind,
    Lost,
    Outcome,
    Size,
    danger,
    judged,
    warning,
)
from fleetkeel.core.review.resizing import Resized, size_after
from fleetkeel.core.review.secrets import listed
from fleetkeel.core.rules import ownership, units
from fleetkeel.core.schema.group import ARGUMENTS, CONFIGURABLE, HOOKS
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.core.schema.shapes import same_in_state
from fleetkeel.core.values import UNKNOWN, only

LEAST_HEALTHY_PERCENT = 50


def review(group: PlannedGroup, fleet: Fleet) -> Outcome:
    changed, policy = _changed(group), fleet.draining(group)
    resized, causes = size_after(group), _refresh_causes(group, changed)
    instances = Instances.KEPT
    if causes and group.capacity:
        instances = Instances.ROLLED if policy.drains("refresh") else Instances.REFRESHED
    is_awaited = instances is Instances.ROLLED or bool(causes and policy.wait_for_refresh)
    # Fleetkeel hands the new template to the refresh, and the group gets it only at the end.
    keeps_template = bool(causes) and group.resource.is_fleetkeel and not is_awaited
    lost = _lost(group, fleet)
    findings = [
        *_resize(group, resized, fleet),
        *_units(group, changed),
        *_zones(group, changed),
        *(_refresh(group, causes, fleet) if instances is Instances.REFRESHED else ()),
        *traffic.of_staying(group, fleet),
        *needs.of_staying(group, fleet, is_renewed=is_awaited, keeps_template=keeps_template),
        *losses.of_entries(lost, "The apply removes"),
    ]
    if findings or group.resource.action is Action.UPDATE:
        findings = [*losses.staleness(group), *findings]
    may_shrink = resized.capacity is None or resized.capacity < group.capacity
    is_drained = instances is Instances.ROLLED or (may_shrink and policy.drains("scale_in"))
    return Outcome(
        group.resource,
        fleet.secrets.hide(group.name),
        Size(group.capacity, resized.capacity, group.hides_size),
        instances,
        drain=fleet.secrets.hide(policy.drain or "") if is_drained else None,
        lost=lost,
        was_read_live=group.was_read_live,
        findings=tuple(findings),
    )


def _changed(group: PlannedGroup) -> list[str]:
    if group.resource.action is not Action.UPDATE or group.is_being_adopted:
        return []
    before, after = group.before, group.after
    return [
        name
        for name in CONFIGURABLE
        if after[name] != before[name]
        and not same_in_state(ARGUMENTS[name], after[name], before[name])
    ]


def _refresh_causes(group: PlannedGroup, changed: list[str]) -> list[str]:
    """Both providers start a refresh for the same edits. Fleetkeel lists more in `drift`."""
    if group.resource.action is not Action.UPDATE or group.is_being_adopted:
        return []
    situation = Situation(
        Declaration(Arguments(group.after), group.policy),
        Record(Arguments(group.before), group.last_policy),
        Observation(group.now if group.resource.is_fleetkeel else group.recorded),
    )
    if group.resource.is_fleetkeel and situation.defers_to_shift:
        return []
    is_unknown = group.after["instance_refresh"] in (UNKNOWN, [UNKNOWN])
    need = refresh.need(situation, changed)
    edits = need.edits if need else [n for n in LAUNCH_ARGUMENTS if is_unknown and n in changed]
    is_due = any(map(_calls_for_a_refresh, items(group.before["drift"])))
    return [*edits, *["drift"] * is_due]


def _calls_for_a_refresh(drift: str) -> bool:
    is_about_one = "instance refresh" in drift or drift.startswith(
        ("launch template", refresh.UNFINISHED_ROLL)
    )
    return is_about_one and not drift.endswith("has yet to finish")


def _lost(group: PlannedGroup, fleet: Fleet) -> Lost:
    resources = fleet.neighbours.of(group, types.HOOK)
    hooks = {text(each.before["name"]) for each in resources if each.action is Action.DESTROY}
    separate = (r for r in fleet.neighbours.of(group, types.TAG) if r.action is Action.DESTROY)
    tags = {key for each in separate for key in groups.keys("tag", each.before)}
    if group.resource.action is Action.UPDATE and not group.is_being_adopted:
        if ownership.has_known_keys(HOOKS, group.after[HOOKS]):
            hooks |= groups.keys(HOOKS, group.before) - groups.keys(HOOKS, group.after)
        if ownership.has_known_keys("tag", group.after["tag"]):
            tags |= groups.keys("tag", group.before) - groups.tags(group.after).keys()
    detached = fleet.detached(group) & fleet.attached(group)
    return Lost(fleet.hidden(detached), fleet.hidden(tags), fleet.hidden(hooks))


def _resize(group: PlannedGroup, resized: Resized, fleet: Fleet) -> Iterator[Finding]:
    policy, now, after = fleet.draining(group), group.now.desired, resized.capacity
    if resized.refusal:
        message = f"The new sizes will be refused: {resized.refusal.summary.lower()}."
        yield warning(
            Kind.APPLY_FAILS, message, "Check them against the live group and plan again."
        )
    if group.is_gone or not now or (after is not None and after >= now):
        return
    is_drained = policy.drains("scale_in")
    is_bounded = is_drained or policy.max_scale_in_percent is not None
    if after is None:
        message = "The size is not known until apply, so the fleet may shrink by any amount."
        yield judged(not is_bounded, Kind.SIZE_UNKNOWN, message, "Apply what it depends on first.")
        return
    sizes = f"from {figure(now, group.hides_size)} to {figure(after, group.hides_size)}"
    remedy = "If that is meant, shrink it in steps, or set the policy's `max_scale_in_percent`."
    if not group.resource.is_fleetkeel:
        remedy = "If an autoscaler chose the live size, this undoes it: adopt the group first."
    is_danger = after == 0 or (falls_short(after, now) and not is_bounded)
    message = f"The live capacity falls {sizes}."
    yield judged(is_danger, Kind.SCALE_IN, message, remedy if is_danger else "")
    if not is_drained:
        yield from losses.undrained(group, fleet, "AWS picks the nodes and ends them", "scale_in")


def _units(group: PlannedGroup, changed: list[str]) -> Iterator[Finding]:
    settings = {name: group.after[name] for name in changed}
    if group.capacity and settings and units.changes(group.now, settings):
        message = (
            "The weights or the unit of capacity change, so the same size means another number "
            "of instances. AWS may terminate running ones."
        )
        yield danger(Kind.SIZE_UNKNOWN, message, "Make the change in a new group.")


def _zones(group: PlannedGroup, changed: list[str]) -> Iterator[Finding]:
    for name in (each for each in changed if each in ("vpc_zone_identifier", "availability_zones")):
        after = group.after[name]
        if (
            group.capacity
            and after is not UNKNOWN
            and set(items(group.before[name])) - set(after or ())
        ):
            message = (
                f"`{name}` loses an entry. If the group leaves a zone, AWS replaces the instances "
                "that run there, and Fleetkeel does not drain them."
            )
            yield warning(Kind.ZONES_LOST, message)


def _refresh(group: PlannedGroup, causes: list[str], fleet: Fleet) -> Iterator[Finding]:
    preferences = only(only(group.after["instance_refresh"]).get("preferences"))
    least = number(preferences.get("min_healthy_percentage"))
    is_steep = least is not None and least < LEAST_HEALTHY_PERCENT
    message = f"An instance refresh replaces the instances, because of {listed(causes)}."
    remedy = ""
    if is_steep:
        message += " It may take more than half of them out of service at once."
        remedy = "Raise its `min_healthy_percentage`."
    yield judged(is_steep, Kind.REFRESH, message, remedy)
    yield from losses.undrained(group, fleet, "The refresh ends the old nodes", "refresh")

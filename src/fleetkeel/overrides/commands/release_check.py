"""Reads from a plan's JSON what giving the groups back to hashicorp/aws would cost."""

from collections.abc import Collection, Iterator
from typing import Any

from fleetkeel.core.model import marks
from fleetkeel.overrides.hcl.references import without_indexes

# Argument -> what removing an entry is called, and the field that names the entry.
_COLLECTIONS = {
    "tag": ("remove the tag", "key"),
    "target_group_arns": ("detach the target group", None),
    "load_balancers": ("detach the load balancer", None),
    "traffic_source": ("detach the traffic source", "identifier"),
    "suspended_processes": ("resume the process", None),
}
# Only Fleetkeel reads these, so they are no loss once it has gone.
_BOOKKEEPING = {marks.MEMBER, marks.CARRIES, marks.OWNER, marks.ROLLED}


def losses(plan: dict[str, Any], groups: Collection[str]) -> dict[str, list[str]]:
    """By instance address, for the instances of these resources that would lose something."""
    found: dict[str, list[str]] = {}
    for each in _changes_of(plan, groups):
        if lost := list(_lost(each["change"])):
            found.setdefault(each["address"], []).extend(lost)
    return found


def moving(plan: dict[str, Any], groups: Collection[str]) -> list[str]:
    """The names of the instances of these resources that are in the middle of a move."""
    before = (each["change"]["before"] or {} for each in _changes_of(plan, groups))
    return sorted({each["name"] for each in before if marks.SHIFT in _entries(each, "tag", "key")})


def triggered(plan: dict[str, Any], groups: Collection[str]) -> tuple[list[str], list[str]]:
    """The instances of these resources that are updated, and what may be replaced for that."""
    changes = _changes_of(plan, groups)
    updated = [each for each in changes if each["change"]["actions"] == ["update"]]
    # A trigger can name only a resource of its own module.
    modules = {each.get("module_address") for each in updated}
    replaced = [
        each["address"]
        for each in plan.get("resource_changes", [])
        if each.get("action_reason") == "replace_by_triggers"
        and each.get("module_address") in modules
    ]
    return [each["address"] for each in updated], replaced


def _changes_of(plan: dict[str, Any], groups: Collection[str]) -> list[dict[str, Any]]:
    changes = plan.get("resource_changes", [])
    return [each for each in changes if without_indexes(each["address"]) in groups]


def _lost(change: dict[str, Any]) -> Iterator[str]:
    before, after, actions = _sized(change["before"]), _sized(change["after"]), change["actions"]
    if "delete" in actions:
        verb = "replace" if "create" in actions else "destroy"
        yield f"{verb} the group, which is at {before['desired_capacity']}"
    elif "update" in actions:
        unknown = _sized(change.get("after_unknown"))
        yield from _shrinking(before, after, unknown)
        for name, (removing, key) in _COLLECTIONS.items():
            gone = _entries(before, name, key) - _entries(after, name, key) - _BOOKKEEPING
            # What is not known until apply may turn out to be any of them, or none.
            doubt = "perhaps " if _is_unknown(unknown.get(name), key) else ""
            yield from (f"{doubt}{removing} {entry}" for entry in sorted(gone))


def _sized(values: dict[str, Any] | None) -> dict[str, Any]:
    """With a managed node group's sizes under the names that a group gives them."""
    match (values or {}).get("scaling_config"):
        case [dict(scaling)]:
            return {**scaling, "desired_capacity": scaling.get("desired_size")}
    return values or {}


def _shrinking(before: dict[str, Any], after: dict[str, Any], unknown: Any) -> Iterator[str]:
    live = before["desired_capacity"]
    for name in ("desired_capacity", "max_size"):
        if unknown.get(name):
            yield f"perhaps lower {name} from {before[name]}, to a number not yet known"
        elif after[name] is not None and after[name] < before[name]:
            cut = name == "max_size" and after[name] < live
            suffix = f", below the live size of {live}" if cut else ""
            yield f"lower {name} from {before[name]} to {after[name]}{suffix}"


def _entries(values: dict[str, Any], name: str, key: str | None) -> set[str]:
    entries = (each and each.get(key) if key else each for each in values.get(name) or [])
    return set(filter(None, entries))


def _is_unknown(unknown: Any, key: str | None) -> bool:
    if isinstance(unknown, list):
        return any(each.get(key) if isinstance(each, dict) else each for each in unknown)
    return bool(unknown)

"""The state that stands for a live group: what a plan's diff starts from."""

import re

from fleetkeel.core.model import marks, policy
from fleetkeel.core.model.declaration import Declaration, Defaults, Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.situation import Observation, Situation
from fleetkeel.core.plan import notices, updating
from fleetkeel.core.rules import default_drain, ownership
from fleetkeel.core.schema.field import Field, Role
from fleetkeel.core.schema.group import (
    ARGUMENTS,
    ATTACHMENTS,
    COLLECTIONS,
    HOOKS,
    NAME_SUFFIX_LENGTH,
    SETTINGS,
    SIZES,
    with_role,
)
from fleetkeel.core.schema.shapes import same_in_state, stored, with_defaults
from fleetkeel.core.values import Value, Values


def of_unadopted(prior: Values, group: Group, defaults: Defaults) -> dict[str, Value]:
    """Everything as it is, just as hashicorp/aws would have stored it."""
    live = group.arguments
    state = {**prior, **_identity(prior, group), "drift": [], "foreign_entries": []}
    filled = with_defaults(ARGUMENTS, prior)
    state |= {name: filled[name] for name in with_role(Role.LOCAL)}
    state["instance_refresh"] = stored(ARGUMENTS["instance_refresh"], state["instance_refresh"])
    state |= {name: _setting(name, prior.get(name), live.get(name)) for name in (*SIZES, *SETTINGS)}
    state |= {name: stored(ARGUMENTS[name], live.get(name)) for name in COLLECTIONS}
    # Never refreshed: hashicorp/aws replaces a group whose hooks differ from its state.
    state[HOOKS] = prior.get(HOOKS) or []
    state["tag"] = [
        tag
        for tag in state["tag"]
        if not policy.is_mark(tag["key"]) and not defaults.ignores_tag(tag["key"])
    ]
    return state


def of_imported(prior: Values, group: Group, defaults: Defaults) -> dict[str, Value]:
    """`-generate-config-out` copies this state, where a 0 for "not set" would become a setting."""
    state = of_unadopted(dict.fromkeys(prior), group, defaults)
    live = group.arguments
    return state | {n: _without_zeros(ARGUMENTS[n], state[n], live.get(n)) for n in SETTINGS}


def _without_zeros(field: Field, value: Value, live: Value) -> Value:
    if field.fields and value:
        return [
            {
                name: _without_zeros(f, body[name], real.get(name))
                for name, f in field.fields.items()
            }
            for body, real in zip(value, live, strict=True)
        ]
    return None if field.zero_matters and value == 0 and live is None else value


def of_adopted(
    prior: Values, record: Record, seen: Observation, defaults: Defaults
) -> dict[str, Value]:
    unchanged = Declaration(record.declared, record.policy, record.implied_tags, defaults)
    situation = default_drain.in_an_update(Situation(unchanged, record, seen, record.masked))
    state = of_unadopted(prior, situation.live, defaults)
    for name in record.policy.shared & {*SIZES, *SETTINGS}:
        if record.declared[name] is not None and prior.get(name) is not None:
            state[name] = prior[name]  # Other people's moves must not show as changes.
    for name in COLLECTIONS:
        shows_everything = name in ATTACHMENTS and ownership.is_omitted(name, record.declared[name])
        if name != HOOKS and not shows_everything:
            state[name] = stored(ARGUMENTS[name], _entries(name, situation))
    state["tag"] = [tag for tag in state["tag"] if tag["key"] not in record.implied_tags]
    if marks.STARTING in situation.live.tags:
        # What a failed create left undone stays in state, or ignore_changes would hide it.
        owed = (n for n in (*SIZES, *COLLECTIONS, "warm_pool") if record.declared[n] is None)
        state |= {name: prior[name] for name in owed if prior[name]}
    state["drift"] = notices.hidden_repairs(updating.compare(situation))
    foreign = ownership.foreign(situation.live, record)
    return {**state, "foreign_entries": [ownership.label(*entry) for entry in foreign]}


def _identity(prior: Values, group: Group) -> dict[str, Value]:
    made_up = re.fullmatch(f"(.*)[0-9a-f]{{{NAME_SUFFIX_LENGTH}}}", group.name)
    return {
        "id": group.name,
        "name": group.name,
        "name_prefix": prior.get("name_prefix") or (made_up[1] if made_up else ""),
        "arn": group.arn,
        "region": group.arn.split(":")[3],
        "predicted_capacity": group.arguments.get("predicted_capacity", 0),
        "warm_pool_size": group.arguments.get("warm_pool_size", 0),
        "live_capacity": group.desired,
    }


def _setting(name: str, prior: Value, live: Value) -> Value:
    """Keeps the state's spelling while it means the same, so that outputs hold still."""
    field = ARGUMENTS[name]
    if field.fields and live:  # AWS leaves out some values that are at their defaults.
        live = [with_defaults(field.fields, body) for body in live]
    if prior is None and name != "termination_policies":  # There is no spelling to keep.
        return stored(field, live)
    return stored(field, prior if same_in_state(field, prior, live) else live)


def _entries(name: str, situation: Situation) -> list[Value]:
    """The entries that state shows: ours, and those that `exclusive` is going to remove."""
    record = situation.last
    live = ownership.live_entries(name, situation.live)
    declared = ownership.entries(name, record.declared[name])
    shown = {key: live[key] for key in ownership.change(name, situation).remove}
    for key in record.owned.get(name, ()):
        # Under ignore_changes state stands in for the configuration, and so gives the policy.
        is_unrefreshed = name in record.policy.shared or ownership.is_reserved(name, key)
        is_intact = ownership.is_same_entry(name, declared.get(key), live.get(key))
        if entry := declared.get(key) if is_unrefreshed or is_intact else live.get(key):
            shown[key] = entry
    return [shown[key] for key in sorted(shown)]

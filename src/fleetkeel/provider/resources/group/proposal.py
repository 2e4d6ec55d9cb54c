"""The planned state. Terraform plans again at apply, and what was known must come out the same."""

from dataclasses import replace

from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.plan import creation, differences, redaction, updating
from fleetkeel.core.plan.updating import Change
from fleetkeel.core.rules import ownership
from fleetkeel.core.schema.field import Role
from fleetkeel.core.schema.group import (
    ARGUMENTS,
    ATTACHMENTS,
    COLLECTIONS,
    HOOKS,
    SETTINGS,
    SIZES,
    with_role,
)
from fleetkeel.core.schema.launch import LAUNCH_ARGUMENTS
from fleetkeel.core.schema.shapes import is_omitted, same, stored
from fleetkeel.core.values import UNKNOWN, Value, Values, is_known
from fleetkeel.provider.resources.catalogue import GROUP

DEFAULT_NAME_PREFIX = "terraform-"
_ONLY_AN_ORDER = ["(sets the order of destruction; the IDs are not stored)"]
_PLACEMENT = ("availability_zones", "vpc_zone_identifier")
_POLICIES = "termination_policies"


def for_create(wanted: Declaration, config: Values, region: Value) -> dict[str, Value]:
    arguments = wanted.arguments
    planned = dict.fromkeys(with_role(Role.OUTPUT), UNKNOWN) | _local(wanted, config)
    for name in (*SIZES, *SETTINGS, *COLLECTIONS):
        field, value = ARGUMENTS[name], arguments[name]
        omitted = (
            ownership.is_omitted(name, value) if name in COLLECTIONS else is_omitted(field, value)
        )
        if field.computed and omitted:
            planned[name] = UNKNOWN
        elif name in COLLECTIONS:
            planned[name] = stored(field, value)
        else:
            planned[name] = stored(field, differences.completed(field, value, None))
    planned |= {"tag": _own_tags(wanted, planned["tag"]), "tags_all": None}
    planned |= {"drift": [], "foreign_entries": [], "region": region, "live_capacity": UNKNOWN}
    planned |= {name: arguments[name] or UNKNOWN for name in ("name", "name_prefix")}
    if is_known([arguments[size] for size in SIZES]):
        sizes = creation.starting_sizes(wanted)
        if not wanted.policy.lineage and "lineage" not in wanted.policy.unknown:
            planned["live_capacity"] = sizes.desired
    return planned


def for_adoption(prior: Values, wanted: Declaration, config: Values) -> dict[str, Value]:
    """An adoption writes nothing, so the plan must show no change to what AWS stores."""
    hooks = stored(ARGUMENTS[HOOKS], wanted.arguments[HOOKS])
    planned = {**prior, **_local(wanted, config, prior), HOOKS: hooks}
    if not prior[_POLICIES] and wanted.arguments[_POLICIES] == ARGUMENTS[_POLICIES].unset:
        # An import stores none for the default, and hashicorp/aws would later plan to set it.
        planned[_POLICIES] = wanted.arguments[_POLICIES]
    additions = ("live_capacity", "drift", "foreign_entries")
    return planned | {name: UNKNOWN for name in additions if prior[name] is None}


def for_update(prior: Values, change: Change, config: Values) -> dict[str, Value]:
    situation = change.situation
    wanted = situation.wanted
    if wanted.policy.unknown & {"shared", "ignore_changes", "exclusive"}:
        return _under_any_policy(prior, situation, config)
    planned = _proposed(prior, change, config)
    is_unchanged = all(same(GROUP[name], planned[name], prior[name]) for name in GROUP)
    # Terraform applies nothing unless some value changes.
    inputs = [{**config, "outlived_by": None}, wanted.arguments]
    has_work = change.scope or _has_hidden_edit(situation)
    if (is_unchanged and has_work) or not is_known(inputs) or wanted.policy.unknown:
        planned["drift"] = UNKNOWN
    return planned


def _has_hidden_edit(situation: Situation) -> bool:
    """Whether the provider's block was edited in a way that no attribute shows."""
    wanted, last = situation.wanted, situation.last
    before = ownership.entries("tag", last.declared.get("tag"))
    after = ownership.entries("tag", wanted.arguments["tag"])
    return bool(redaction.hidden_edits(last.policy, wanted.policy)) or any(
        not ownership.is_same_entry("tag", before.get(key), after.get(key))
        for key in wanted.implied_tags | last.implied_tags
        if not situation.is_entry_frozen("tag", key)
    )


def _proposed(prior: Values, change: Change, config: Values) -> dict[str, Value]:
    situation = change.situation
    planned = {**prior, **_local(situation.wanted, config, prior), "drift": []}
    for name in with_role(Role.LOCAL):
        if situation.is_frozen(name):
            planned[name] = prior[name]
    for name in (*SIZES, *SETTINGS):
        planned[name] = _argument(name, prior[name], change)
    for name in COLLECTIONS:
        planned[name] = _collection(name, prior[name], change)
    planned["tag"] = _tags_after(prior["tag"], situation)
    if change.resize is UNKNOWN:
        planned["live_capacity"] = UNKNOWN
    elif change.sizes_after.desired != situation.live.desired:
        planned["live_capacity"] = change.sizes_after.desired
    if situation.wanted.arguments["desired_capacity"] is None and change.resize:
        planned["desired_capacity"] = planned["live_capacity"]
    if "warm_pool" in change.settings:
        planned["warm_pool_size"] = UNKNOWN
    if not prior["arn"]:  # Its create never saw it, and no refresh has since.
        planned["arn"] = UNKNOWN
    return planned


def _under_any_policy(prior: Values, situation: Situation, config: Values) -> dict[str, Value]:
    """Unknown wherever enforcing everything would differ from ignoring everything."""
    nothing: frozenset[str] = frozenset()
    strict = replace(situation.wanted.policy, shared=nothing, ignore_changes=nothing)
    change = updating.compare(replace(situation, wanted=replace(situation.wanted, policy=strict)))
    enforced = _proposed(prior, replace(change, resize=UNKNOWN), config)
    planned = {
        name: value if same(GROUP[name], value, prior[name]) else UNKNOWN
        for name, value in enforced.items()
    }
    omitted = (n for n in ATTACHMENTS if ownership.is_omitted(n, situation.wanted.arguments[n]))
    return planned | dict.fromkeys((*omitted, "drift"), UNKNOWN) | {"policy": config["policy"]}


def _local(wanted: Declaration, config: Values, prior: Values | None = None) -> dict[str, Value]:
    local = {name: wanted.arguments[name] for name in with_role(Role.LOCAL)}
    # hashicorp/aws leaves a 0 behind when a number is removed.
    local |= {name: 0 for name in local if prior and local[name] is None and prior[name] == 0}
    return local | {
        "instance_refresh": stored(ARGUMENTS["instance_refresh"], local["instance_refresh"]),
        "policy": config["policy"],
        "outlived_by": _outlived_by(config["outlived_by"]),
        "effective_policy": effective_policy(wanted.policy),
    }


def effective_policy(policy: Policy) -> Value:
    return UNKNOWN if policy.unknown else redaction.redacted(policy.spelt())


def _outlived_by(configured: Value) -> Value:
    """State says only whether it is set, so that a neighbour's new ID does not update the group.

    Setting it must be a change: Terraform records the order only when something is applied.
    """
    return _ONLY_AN_ORDER if isinstance(configured, list) else configured


def _argument(name: str, prior: Value, change: Change) -> Value:
    situation, field = change.situation, ARGUMENTS[name]
    wanted = situation.wanted.arguments[name]
    if name in change.settings:
        return stored(field, change.settings[name])
    if name in LAUNCH_ARGUMENTS and not wanted and change.settings.keys() & LAUNCH_ARGUMENTS:
        # Another way of launching takes its place; if that is still unknown, it may not.
        return UNKNOWN if prior and _has_unknown(change, LAUNCH_ARGUMENTS) else stored(field, None)
    if name in _PLACEMENT and not wanted and change.settings.keys() & _PLACEMENT:
        return UNKNOWN
    if not situation.is_due(name) or (field.computed and is_omitted(field, wanted)):
        return prior
    if name in SIZES:
        return wanted
    if name in situation.wanted.policy.shared and wanted:  # Edited to what the group has.
        return stored(field, situation.live.arguments.get(name))
    if not wanted and situation.last.declared[name]:  # It spelt out the default, and is now gone.
        return stored(field, None)
    return prior


def _has_unknown(change: Change, names: tuple[str, ...]) -> bool:
    return any(change.situation.wanted.arguments[name] is UNKNOWN for name in names)


def _collection(name: str, prior: Value, change: Change) -> Value:
    situation = change.situation
    wanted = situation.wanted.arguments
    if situation.is_frozen(name):
        return prior
    if name in ATTACHMENTS and ownership.is_omitted(name, wanted[name]):
        is_moving = any(n in change.entries or not is_known(wanted[n]) for n in ATTACHMENTS)
        return UNKNOWN if is_moving else prior
    return stored(ARGUMENTS[name], wanted[name])


def _tags_after(prior: Value, situation: Situation) -> Value:
    """The declared tags, but with the frozen ones as they stand."""
    if situation.is_frozen("tag"):
        return prior
    declared = _own_tags(situation.wanted, situation.wanted.arguments["tag"])
    if declared is UNKNOWN:
        return UNKNOWN
    free = [tag for tag in declared if not situation.is_entry_frozen("tag", tag["key"])]
    return [*free, *(tag for tag in prior if situation.is_entry_frozen("tag", tag["key"]))]


def _own_tags(wanted: Declaration, tags: Value) -> Value:
    """Without the default tags and the lineage's mark, which no `tag` block declares."""
    if not ownership.has_known_keys("tag", tags):
        return UNKNOWN
    return [tag for tag in tags if tag["key"] not in wanted.implied_tags]


def resolved(planned: Value, actual: Value) -> Value:
    """The planned state, with its unknown values taken from what the apply made."""
    if planned is UNKNOWN:
        return actual
    if isinstance(planned, dict):
        return {name: resolved(value, (actual or {}).get(name)) for name, value in planned.items()}
    if isinstance(planned, list) and not is_known(planned):
        others = [*(actual or ()), *[None] * len(planned)]
        return [resolved(item, other) for item, other in zip(planned, others, strict=False)]
    return planned

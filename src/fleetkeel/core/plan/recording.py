"""What to remember of an apply, however far it got."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import Declaration, Record, RefreshRecord
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.plan import refresh
from fleetkeel.core.plan.steps import Roll, StartRefresh, Step
from fleetkeel.core.plan.updating import Change
from fleetkeel.core.rules import ownership
from fleetkeel.core.schema.group import COLLECTIONS, CONFIGURABLE
from fleetkeel.core.values import Value


def first(wanted: Declaration) -> Record:
    """As if all of it had been applied: after a create, or on adoption."""
    owned = {
        name: frozenset(ownership.entries(name, wanted.arguments[name])) for name in COLLECTIONS
    }
    return Record(wanted.arguments, wanted.policy, owned, wanted.implied_tags)


def unsettled(steps: Sequence[Step], done: int) -> frozenset[str]:
    return frozenset(name for step in steps[done:] for name in step.settles)


def after_create(wanted: Declaration, steps: Sequence[Step], done: int, token: str) -> Record:
    record = replace(first(wanted), create_token=token)
    if done == len(steps):
        return record
    declared = Arguments(record.declared | dict.fromkeys(unsettled(steps, done)))
    # A tainted group that could not be replaced would block every later apply.
    return replace(record, declared=declared, policy=record.policy.disarmed())


def after_update(
    change: Change, steps: Sequence[Step], done: int, started: RefreshRecord | None
) -> Record:
    situation = change.situation
    last, wanted = situation.last, situation.wanted
    pending = unsettled(steps, done)
    declared = {
        name: last.declared.get(name)
        if name in pending or situation.is_frozen(name)
        else wanted.arguments[name]
        for name in CONFIGURABLE
    }
    owned = {name: _owned(situation, name, pending) for name in COLLECTIONS}
    if "tag" not in pending:
        declared["tag"] = _tags(situation)
    kept_implied = last.implied_tags & (
        owned["tag"] - ownership.entries("tag", declared["tag"]).keys()
    )
    owed = RefreshRecord() if change.postpones_refresh else None
    return replace(
        last,
        declared=Arguments(declared),
        policy=wanted.policy if done == len(steps) else last.policy,
        owned=owned,
        implied_tags=wanted.implied_tags | kept_implied,
        refresh=started or owed or _refresh_still_open(situation, steps, done),
        template_versions={}
        if started or any(isinstance(s, Roll) for s in steps[:done])
        else last.template_versions,
    )


def _owned(situation: Situation, name: str, pending: Collection[str]) -> frozenset[str]:
    declared = ownership.entries(name, situation.wanted.arguments[name])
    before = situation.last.owned.get(name, frozenset())
    return frozenset(
        {key for key in declared if not situation.is_entry_frozen(name, key)}
        | {key for key in before if name in pending or situation.is_entry_frozen(name, key)}
        | ownership.left_for_later(name, situation)
    )


def _tags(situation: Situation) -> list[Value]:
    def chosen(tags: Value, frozen: bool) -> list[Value]:
        found = ownership.entries("tag", tags).items()
        return [tag for key, tag in found if situation.is_entry_frozen("tag", key) == frozen]

    before, now = situation.last.declared.get("tag"), situation.wanted.arguments["tag"]
    return [*chosen(before, frozen=True), *chosen(now, frozen=False)]


def _refresh_still_open(
    situation: Situation, steps: Sequence[Step], done: int
) -> RefreshRecord | None:
    record, seen = situation.last.refresh, situation.seen.refresh
    for step in steps[done:]:
        if isinstance(step, Roll) and (step is steps[done] or situation.own_move):
            return RefreshRecord()
        if isinstance(step, StartRefresh | Roll):
            # Once these have landed they no longer differ, so nothing else would recall it.
            tried = {
                name for each in steps[: done + 1] if each is not step for name in each.settles
            }
            local = set(step.causes) - {name for each in steps for name in each.settles}
            return RefreshRecord() if local or tried & set(step.causes) else record
    was_weighed = situation.is_in_scope(refresh.START)
    return record if (seen and seen.is_active) or not was_weighed else None

"""Holds a replacement to its limits when no lineage ties the two groups together.

Terraform never says that a destroy is part of a replacement. But one that comes first gets the
create's private state, and one that comes second is of a deposed group, in the process that has
just made the create.
"""

from dataclasses import replace
from difflib import SequenceMatcher

from fleetkeel.core.model.declaration import Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.plan import replacement, steps
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules.units import Unit
from fleetkeel.engine.apply.waits import CapacityWait
from fleetkeel.engine.observe import Identity, find
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.group import lookup
from fleetkeel.provider.run import Applied, Run

WAIT_SECONDS = 600


def new_group(run: Run, old: Group, last: Record, stored: NewGroup | None) -> NewGroup | None:
    if old.name not in run.planned_destroys or last.policy.lineage:
        return stored
    prefix, known = last.declared.get("name_prefix"), stored and stored.name

    def is_candidate(each: Applied) -> bool:
        has_prefix = prefix and each.record.declared.get("name_prefix") == prefix
        return bool(each.name == known or each.is_new or (has_prefix and not known))

    def likeness(each: Applied) -> tuple[bool, bool, float]:
        theirs = each.record.declared
        shared = sum(theirs.get(name) == value for name, value in last.declared.items())
        spelling = SequenceMatcher(None, prefix or old.name, theirs.get("name_prefix") or each.name)
        return each.name == known, theirs.get("name_prefix") == prefix, shared + spelling.ratio()

    applied = list(run.applied.values())  # Other threads add to it.
    if not (best := max(filter(is_candidate, applied), key=likeness, default=None)):
        return stored
    return replace(NewGroup.under(best.record.policy), name=best.name, region=best.region)


def check(context: Context, old: Group, new: NewGroup, timeout_seconds: float) -> None:
    if not old.ready_capacity or old.is_starting or old.deleting:
        return
    try:
        if new.name and new.region:
            _check_existing(context, old, new, min(timeout_seconds, WAIT_SECONDS))
        else:
            _hold_to_limit(old, new)
    except Refusal as refusal:
        kept = f"{old.name} is being replaced, and its capacity was left as it is."
        if new.name:
            kept += (
                f" Each apply tries again, so bring {new.name} to size or change its policy, or "
                'see "The way back" in docs/replacing.md.'
            )
        raise refusal.adding(kept) from refusal


def _check_existing(context: Context, old: Group, new: NewGroup, timeout_seconds: float) -> None:
    aws = context.aws(new.region or "")
    group = find(aws, Identity(new.name or ""), instances=True)
    if group is None or group.deleting:
        return  # The whole resource is being destroyed.
    unit = Unit.of(group.arguments)
    new = replace(new, size=group.desired, unit=unit)
    _hold_to_limit(old, new)
    is_comparable = unit == Unit.of(old.arguments)
    asked = min(group.desired, old.ready_capacity) if is_comparable else group.desired
    step = steps.AwaitCapacity(asked, timeout_seconds, new.ready_percent)
    CapacityWait(aws, Identity(group.name, group.arn), step, group.seen_at - WAIT_SECONDS).run()
    if new.max_scale_in_percent is not None:
        # The autoscaler may have grown the old group while we waited for the new one.
        now = find(context.aws(lookup.region(old.arguments)), Identity(old.name, old.arn))
        _hold_to_limit(now or old, new)


def _hold_to_limit(old: Group, new: NewGroup) -> None:
    if problems := list(replacement.over_limit(old, new)):
        raise Refusal(*problems)

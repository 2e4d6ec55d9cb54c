"""Gives a new group the live size, and holds it to its limits, when it has no lineage."""

from dataclasses import replace

from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import succession
from fleetkeel.core.plan import replacement, steps
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules import units
from fleetkeel.core.rules.lineage import is_staying
from fleetkeel.core.rules.sizing import Allowance, Resize
from fleetkeel.core.rules.units import Unit
from fleetkeel.engine import lineages
from fleetkeel.engine.apply import updates, waits
from fleetkeel.engine.apply.waits import CapacityWait
from fleetkeel.engine.observe import Identity, find
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.group import lookup

WAIT_SECONDS = 600


def heir(context: Context, old: Group, new: NewGroup, *, is_drained: bool) -> str | None:
    """The new group's name, if the old one is to hand over to it as to a member of a lineage.

    That also keeps an autoscaler from removing what it is grown by.
    """
    if not (old.staying and new.name and new.region == lookup.region(old.arguments)):
        return None
    group = find(context.aws(new.region), Identity(new.name), instances=True)
    if not group or not is_staying(group) or units.mismatch(old, group.name, group.arguments):
        return None
    is_meant = new.room is not None if group.desired < old.desired else is_drained
    return (
        new.name
        if is_meant and not succession.against_succeeding(old, group, old.desired)
        else None
    )


def check(
    context: Context, old: Group, new: NewGroup, timeout_seconds: float, *, is_drained: bool
) -> None:
    if not old.ready_capacity or old.is_starting or old.deleting:
        return
    try:
        if new.name and new.region:
            _check_existing(context, old, new, min(timeout_seconds, WAIT_SECONDS), is_drained)
        else:
            # Only this process would remember the live size, and it may die before the create.
            _hold_to_limit(old, replace(new, room=None))
    except Refusal as refusal:
        kept = f"{old.name} is being replaced, and its capacity was left as it is."
        if new.name:
            kept += (
                f" Each apply tries again, so bring {new.name} to size or change its policy, or "
                'see "The way back" in docs/reference/replacing.md.'
            )
        elif new.room is not None:
            kept += " With create_before_destroy, the new group would take over its size first."
        raise refusal.adding(kept) from refusal


def _check_existing(
    context: Context, old: Group, new: NewGroup, timeout_seconds: float, is_drained: bool
) -> None:
    aws = context.aws(new.region or "")
    group = find(aws, Identity(new.name or ""), instances=True)
    if group is None or group.deleting:
        return  # The whole resource is being destroyed.
    identity, unit = Identity(group.name, group.arn), Unit.of(group.arguments)
    may_grow = new.room is not None and is_staying(group) and not group.is_moving
    new = replace(new, size=group.desired, unit=unit, room=group.max_size if may_grow else None)
    _hold_to_limit(old, new)
    if (size := new.size_after(old) or 0) > group.desired:
        raised = steps.Update({}, Resize(desired=size, exact=False), Allowance(0))
        updates.update(aws, identity, raised)
    asked = min(size, old.ready_capacity) if unit.kind == units.of(old.arguments) else size
    step = steps.AwaitCapacity(asked, timeout_seconds, new.ready_percent)
    CapacityWait(aws, identity, step, group.seen_at - WAIT_SECONDS).run()
    shared = {key: kind for key, kind in old.attachments.items() if key in group.attachments}
    # A drain waits for targets by itself, and some turn healthy only once pods have moved.
    if (
        may_grow
        and not is_drained
        and (traffic := lineages.traffic(aws, old, shared)).serving_share
    ):
        percent = new.ready_percent * traffic.serving_share
        waits.for_targets(
            aws, identity, steps.AwaitTargets(traffic.attachments, timeout_seconds, percent)
        )
    if new.max_scale_in_percent is not None:
        # The autoscaler may have grown the old group while we waited for the new one.
        now = find(context.aws(lookup.region(old.arguments)), Identity(old.name, old.arn))
        _hold_to_limit(now or old, new)


def _hold_to_limit(old: Group, new: NewGroup) -> None:
    if problems := list(replacement.over_limit(old, new)):
        raise Refusal(*problems)

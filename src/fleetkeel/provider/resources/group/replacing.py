"""Gives a new group the live size, and holds it to its limits, when no lineage ties it to the old.

Terraform never says that a destroy is part of a replacement. But one that comes first gets the
create's private state, and one that comes second is of a deposed group, in the process that has
just made the create.
"""

from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher

from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks, templates
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import succession
from fleetkeel.core.plan import replacement, steps
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules.lineage import is_being_retired
from fleetkeel.core.rules.sizing import Allowance, Resize
from fleetkeel.core.rules.units import Unit
from fleetkeel.engine import lineages
from fleetkeel.engine.apply import updates, waits
from fleetkeel.engine.apply.waits import CapacityWait
from fleetkeel.engine.observe import Identity, find
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.group import lookup
from fleetkeel.provider.run import Applied, Run

WAIT_SECONDS = 600


def new_group(
    run: Run, aws: Region, old: Group, last: Record, stored: NewGroup | None
) -> NewGroup | None:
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
        return stored or _created_earlier(aws, old, last)
    new = NewGroup.declared(best.record.declared, best.record.policy, last)
    return replace(new, name=best.name, region=best.region)


def _created_earlier(aws: Region, old: Group, last: Record) -> NewGroup | None:
    """By an apply that stopped before this destroy. Only a likeness that is unique counts."""
    prefix = last.declared.get("name_prefix")

    def is_alike(each: Group) -> bool:
        is_newer = each.created_at >= old.created_at and each.arn != old.arn
        shares_template = not templates.identifiers(each).isdisjoint(templates.identifiers(old))
        is_kin = shares_template or bool(prefix and each.name.startswith(prefix))
        return is_newer and is_kin and _is_staying(each) and _subnets(each) == _subnets(old)

    found = list(filter(is_alike, aws.groups.all(instances=False))) if old.ready_capacity else []
    if len(found) != 1:
        return None
    new = NewGroup.declared({**last.declared, "max_size": found[0].max_size}, last.policy, last)
    return replace(new, name=found[0].name, region=aws.name)


def _subnets(group: Group) -> set[str]:
    return set(group.arguments.get("vpc_zone_identifier") or ())


def _is_staying(group: Group) -> bool:
    is_going = group.deleting or group.is_retired or marks.EMPTIED in group.tags
    return not (is_going or group.is_starting or is_being_retired(group))


def note_vacated(run: Run, old: Group, new: NewGroup | None) -> None:
    """For the create that follows, if the old group had to go first."""
    if new and not new.name and new.called is not None and new.size_after(old) != new.size:
        run.vacated.append((new.called, old))


def take_vacated(run: Run, wanted: Declaration) -> Group | None:
    """Several groups may share a name_prefix, and are then told apart by their subnets."""
    arguments = Group(wanted.arguments)
    called = wanted.arguments["name"] or wanted.arguments["name_prefix"] or ""
    found = [each for each in list(run.vacated) if each[0] == called]
    for entry in [each for each in found if _subnets(each[1]) == _subnets(arguments)] or found:
        with suppress(ValueError):  # Another thread has taken it.
            run.vacated.remove(entry)
            return entry[1]
    return None


def can_take_over(context: Context, old: Group, new: NewGroup) -> bool:
    """Whether the old group can hand over to it, as to a member of a lineage."""
    if not (old.staying and new.name and new.region == lookup.region(old.arguments)):
        return False
    group = find(context.aws(new.region), Identity(new.name), instances=True)
    if not group or not _is_staying(group) or Unit.of(group.arguments) != Unit.of(old.arguments):
        return False
    is_meant = new.room is not None or group.desired >= old.desired
    return is_meant and not succession.against_succeeding(old, group, old.desired)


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
                'see "The way back" in docs/replacing.md.'
            )
        raise refusal.adding(kept) from refusal


def _check_existing(
    context: Context, old: Group, new: NewGroup, timeout_seconds: float, is_drained: bool
) -> None:
    aws = context.aws(new.region or "")
    group = find(aws, Identity(new.name or ""), instances=True)
    if group is None or group.deleting:
        return  # The whole resource is being destroyed.
    identity, unit = Identity(group.name, group.arn), Unit.of(group.arguments)
    may_grow = new.room is not None and _is_staying(group) and not group.is_moving
    new = replace(new, size=group.desired, unit=unit, room=group.max_size if may_grow else None)
    _hold_to_limit(old, new)
    if (size := new.size_after(old) or 0) > group.desired:
        raised = steps.Update({}, Resize(desired=size, exact=False), Allowance(0))
        updates.update(aws, identity, raised)
    asked = min(size, old.ready_capacity) if unit == Unit.of(old.arguments) else size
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

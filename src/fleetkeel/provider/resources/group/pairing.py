"""Which new group replaces an old one, when no lineage says so.

Terraform never says that a destroy is part of a replacement. But one that comes first gets the
create's private state, and one that comes second is of a deposed group, usually in the process
that has just made the create.
"""

from dataclasses import replace
from difflib import SequenceMatcher

from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, templates
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.plan import refilling
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules.lineage import is_staying
from fleetkeel.core.wording import listed
from fleetkeel.provider.run import Applied, Run


def new_group(
    run: Run, aws: Region, old: Group, last: Record, stored: NewGroup | None
) -> NewGroup | None:
    if old.name not in run.planned_destroys or last.policy.lineage:
        return stored and stored.unless_lowered(last)
    entry = journal.unfinished(old)
    known = (stored and stored.name) or (entry and entry.kind == "destroy" and entry.peer)
    if known and known in run.applied:
        return _as_applied(run.applied[known], last)
    if stored and stored.name and stored.region != aws.name:
        return stored
    if known and (group := aws.groups.read(known)) and not group.deleting:
        return stored if stored and stored.name else _as_found(aws, group, last)
    with run.pairing:
        created = [each for each in list(run.applied.values()) if each.is_new]
        best = max(created, key=lambda each: _likeness(run, each, old, last), default=None)
        if best:
            run.paired.add(best.name)
    closeness = _closeness(Group(best.record.declared), old, last) if best else (False, False)
    earlier = [] if all(closeness) else _created_earlier(run, aws, old, last)
    if best and not any(_closeness(each, old, last) > closeness for each in earlier):
        return _as_applied(best, last)
    if len(earlier) == 1 and not best:
        applied = run.applied.get(earlier[0].name)
        return _as_applied(applied, last) if applied else _as_found(aws, earlier[0], last)
    if earlier:
        _refuse_to_guess(
            aws, old, last, [*(e.name for e in earlier), *([best.name] if best else [])]
        )
    return stored


def _closeness(new: Group, old: Group, last: Record) -> tuple[bool, bool]:
    """Whether it has the same subnets, and whether it has the same template or prefix."""
    prefix = last.declared.get("name_prefix")
    name = new.arguments.get("name") or new.arguments.get("name_prefix") or ""
    shares_template = not templates.identifiers(new).isdisjoint(templates.identifiers(old))
    return _subnets(new) == _subnets(old), shares_template or bool(
        prefix and name.startswith(prefix)
    )


def _likeness(run: Run, new: Applied, old: Group, last: Record) -> tuple[object, ...]:
    theirs, prefix = new.record.declared, last.declared.get("name_prefix")
    shared = sum(theirs.get(name) == value for name, value in last.declared.items())
    spelling = SequenceMatcher(None, prefix or old.name, theirs.get("name_prefix") or new.name)
    closeness = _closeness(Group(theirs), old, last)
    return closeness, shared, new.name not in run.paired, spelling.ratio()


def _created_earlier(run: Run, aws: Region, old: Group, last: Record) -> list[Group]:
    """What an apply may have made in its place, if it stopped before this destroy."""

    def is_candidate(each: Group) -> bool:
        is_ours = each.name in run.planned_destroys or (
            each.name in run.applied and run.applied[each.name].is_new
        )
        is_newer = each.created_at >= old.created_at
        return is_newer and not is_ours and is_staying(each) and _closeness(each, old, last)[1]

    return list(filter(is_candidate, aws.groups.all(instances=False))) if old.ready_capacity else []


def _refuse_to_guess(aws: Region, old: Group, last: Record, names: list[str]) -> None:
    """Unless no size is at stake. Growing the wrong group would lose the right one's."""
    configured = max(last.declared.get(name) or 0 for name in ("desired_capacity", "min_size"))
    sizes = [each.desired for each in aws.groups.named(names).values()]
    if old.desired > max([configured, *sizes]):
        detail = (
            f"{old.name} runs at {old.desired} and is being replaced, perhaps by an earlier apply. "
            f"Any of {listed(names)} may be its replacement. Set the desired capacity of the one "
            f"that is to {old.desired} in AWS, and apply again."
        )
        raise Refusal(Problem("The replacement is not known", detail))


def _as_applied(applied: Applied, last: Record) -> NewGroup:
    new = NewGroup.declared(applied.record.declared, applied.record.policy, last)
    return replace(new, name=applied.name, region=applied.region)


def _as_found(aws: Region, group: Group, last: Record) -> NewGroup:
    """Its configuration is not at hand, so the old group's stands in for it.

    Not for the limit, which the change may have lifted, and which its plan has checked.
    """
    policy = replace(last.policy, max_scale_in_percent=None)
    new = NewGroup.declared({**last.declared, "max_size": group.max_size}, policy, last)
    return replace(new, name=group.name, region=aws.name, size=group.desired).unless_lowered(last)


def _subnets(group: Group) -> set[str]:
    return set(group.arguments.get("vpc_zone_identifier") or ())


def note_vacated(run: Run, old: Group, new: NewGroup | None) -> None:
    """For the create that follows, if the old group had to go first."""
    if new and not new.name:
        run.vacated.append((new, refilling.before_its_destroy(old)))


def take_vacated(run: Run, wanted: Declaration) -> Group | None:
    """The group whose size this create is to take. Zonal groups may share a name_prefix."""
    ours, subnets = NewGroup.planned(wanted, None), _subnets(Group(wanted.arguments))
    with run.pairing:
        found = [
            (new, old)
            for new, old in run.vacated
            if new.called in (None, ours.called) and new.subnets in (None, ours.subnets)
        ]
        if not found:
            return None
        new, old = entry = max(
            found, key=lambda each: (each[0].called is not None, _subnets(each[1]) == subnets)
        )
        run.vacated.remove(entry)
    is_larger = replace(ours, room=new.room).size_after(old) != ours.size
    return old if is_larger else None

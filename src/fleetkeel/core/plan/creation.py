"""Plans a create."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Declaration
from fleetkeel.core.model.group import Group
from fleetkeel.core.plan import differences, steps, updating
from fleetkeel.core.plan.steps import Step
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.rules import lineage, membership, ownership, units
from fleetkeel.core.rules.lineage import Inheritance
from fleetkeel.core.rules.ownership import EntryChange
from fleetkeel.core.rules.sizing import Allowance, Resize, Sizes
from fleetkeel.core.schema import conflicts
from fleetkeel.core.schema.group import ARGUMENTS, COLLECTIONS, SETTINGS, SIZES
from fleetkeel.core.schema.shapes import canonical
from fleetkeel.core.schema.validation import MAX_ENTRIES
from fleetkeel.core.values import Values, is_known

TAGS_IN_CREATE = 24  # AWS takes 25 a call, and one is our mark.


def check(wanted: Declaration) -> None:
    if found := [pair.conflict for pair in conflicts.pairs(wanted.arguments)]:
        raise Refusal(*found)
    if not (wanted.arguments["vpc_zone_identifier"] or wanted.arguments["availability_zones"]):
        detail = "A new group needs vpc_zone_identifier (its subnets) or availability_zones."
        raise Refusal(Problem("Nowhere to launch", detail, ("vpc_zone_identifier",)))


def is_size_known(wanted: Declaration) -> bool:
    sizes = [wanted.arguments[name] for name in SIZES]
    return is_known(sizes) and units.are_known(wanted.arguments)


def starting_sizes(wanted: Declaration, predecessor: Group | None = None) -> Sizes:
    least, most, desired = (wanted.arguments[name] for name in SIZES)
    sizes = Resize(least, most, desired).applied_to(Sizes(0, 0, 0))
    if predecessor is None:
        return sizes
    if problems := units.mismatch(predecessor, "its successor", wanted.arguments):
        raise Refusal(*problems)
    inherited = predecessor.desired
    # A predecessor's own create may have failed before it was sized.
    if predecessor.is_starting or lineage.asks_for_its_size(wanted, predecessor):
        inherited = max(inherited, sizes.desired)
    return Sizes(least, most, sizes.clamp(inherited))


def seconds(wanted: Declaration) -> float:
    """How long a create can take: its waits for capacity and targets, and the rest."""
    return 2 * (wanted.duration("wait_for_capacity_timeout") + wanted.update_timeout_seconds)


def plan(wanted: Declaration, name: str, token: str, inheritance: Inheritance) -> list[Step]:
    sizes = starting_sizes(wanted, inheritance.predecessor)
    values = {
        each: differences.sendable(
            differences.completed(ARGUMENTS[each], wanted.arguments[each], None)
        )
        for each in SETTINGS
        if canonical(ARGUMENTS[each], wanted.arguments[each]) is not None
        # AWS reports some defaults only if they were sent.
        or (wanted.arguments[each] and each != "instance_maintenance_policy")
        or each == "protect_from_scale_in"
    }
    pool = values.pop("warm_pool", None)
    entries = {each: ownership.entries(each, wanted.arguments[each]) for each in COLLECTIONS}
    tags = [*entries["tag"].values(), *_membership(wanted, inheritance.predecessor)]
    tags.sort(key=lambda tag: not tag["key"].startswith(marks.PREFIX))
    entries["tag"] = {tag["key"]: tag for tag in tags[TAGS_IN_CREATE:]}
    early, late = updating.entry_steps(
        {each: EntryChange(put) for each, put in entries.items() if put}, wanted
    )
    unmark = steps.FINISH_CREATE
    timeout = wanted.update_timeout_seconds
    maximum = min(sizes.max_size, Group(values).on_demand_base)  # AWS refuses one below the base.
    first_tags = tuple(tags[:TAGS_IN_CREATE])
    ordered: list[Step] = [steps.Create(name, token, values, first_tags, timeout, maximum)]
    ordered += [unmark] if len(tags) >= MAX_ENTRIES else []  # There is no room for both.
    ordered += early
    ordered += _attach(inheritance.attachments)
    resize = Resize(sizes.min_size, sizes.max_size, sizes.desired)
    ordered.append(steps.Update({}, resize, settles=SIZES))
    # After sizing: a pool holds max_size less the desired capacity.
    ordered += (
        [steps.PutWarmPool(differences.pool_to_put(pool), settles=("warm_pool",))] if pool else []
    )
    ordered += _await_readiness(wanted, sizes.desired, inheritance)
    return [*ordered, *late, *([] if unmark in ordered else [unmark])]


def taking_over(plan: Sequence[Step]) -> list[Step]:
    """The steps of a create, for a group that a killed one has already made."""
    create, *rest = plan
    assert isinstance(create, steps.Create)
    ownership_marks = {
        key: {"key": key, "value": create.token, "propagate_at_launch": False}
        for key in (marks.STARTING, marks.OWNER)
    }
    return [
        steps.PutEntries("tag", ownership_marks),
        steps.RemoveEntries("tag", (marks.CLAIM,)),
        steps.PutEntries("tag", {tag["key"]: tag for tag in create.tags}),
        *map(_never_shrinking, rest),
    ]


def _never_shrinking(step: Step) -> Step:
    if isinstance(step, steps.Update) and step.resize:
        return replace(step, resize=replace(step.resize, exact=False), allowance=Allowance(0))
    return step


def _membership(wanted: Declaration, predecessor: Group | None) -> Iterator[Values]:
    tags = ownership.entries("tag", wanted.arguments["tag"])
    if wanted.policy.lineage and membership.has_room(len(tags)):
        family = membership.family(predecessor) if predecessor else ""
        value = membership.encode(wanted.arguments, wanted.policy, family)
        yield {"key": marks.MEMBER, "value": value, "propagate_at_launch": False}


def _attach(attachments: Mapping[str, str]) -> Iterator[Step]:
    for collection, kind in lineage.ATTACHMENT_KINDS.items():
        if keys := [key for key in attachments if attachments[key] == kind]:
            yield steps.PutEntries(collection, {key: {"identifier": key} for key in keys})


def _await_readiness(wanted: Declaration, size: int, inheritance: Inheritance) -> list[Step]:
    """Terraform removes the predecessor's attachment resources as soon as this create returns.

    So where those carry traffic, no setting may end the wait before the new group does too.
    """
    usual = list(updating.await_capacity(wanted, size, creating=True))
    if not inheritance.serving_share:
        return usual
    percent = lineage.ready_percent(wanted.policy)
    timeout = wanted.duration("wait_for_capacity_timeout") or wanted.update_timeout_seconds
    ignores = wanted.arguments["ignore_failed_scaling_activities"] is True
    return [
        *usual,
        steps.AwaitCapacity(size, timeout, percent, ignore_failures=ignores),
        steps.AwaitTargets(inheritance.attachments, timeout, percent * inheritance.serving_share),
    ]

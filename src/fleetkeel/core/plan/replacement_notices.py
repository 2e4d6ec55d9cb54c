"""The warnings of a plan that creates, replaces or destroys a group. notices.py has an update's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from fleetkeel.core.model import creates, journal, marks
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import checks
from fleetkeel.core.plan import creation, destruction
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import default_drain, lineage, membership, ownership, placement, units
from fleetkeel.core.rules.orphans import can_take_over
from fleetkeel.core.rules.units import Unit
from fleetkeel.core.schema.group import ATTACHMENTS, TERMINATING
from fleetkeel.core.values import Values
from fleetkeel.core.wording import listed


def in_place_only(problem: Problem) -> Problem:
    """Under -replace, Terraform first asks for the plan of an update, and shows what that says.

    Nothing in that call tells it from any other, so the message has to allow for both.
    """
    if problem.warning:
        proviso = "This applies only if the plan updates the group in place, so not with -replace."
        return replace(problem, detail=f"{problem.detail}\n{proviso}")
    advice = "To replace the whole group instead, change its name_prefix; -replace stops here too."
    return replace(problem, detail=f"{problem.detail}\n{advice}")


def replacement(wanted: Declaration, last: Record, old: Group, new: NewGroup) -> Problem:
    """`old` must have been read with its hooks."""
    inherits = bool(wanted.policy.lineage)
    kept = lineage.attachments_to_inherit(wanted, old) if inherits else {}
    kept = {**kept, **dict.fromkeys(membership.attachments(wanted.arguments), "")}
    lost = [
        ownership.label(name, key)
        for name, key in ownership.foreign(old, last)
        if not (name in ATTACHMENTS and key in kept)
    ]
    outcome = (
        f"Its successor {_start(wanted, old, old)}. {_attachments(wanted, old)}"
        if inherits
        else f"The new group {_start(wanted, old, None)}{_growth(old, new)}."
    )
    drain = destruction.draining_policy(last, old, new).drain
    first = " Without create_before_destroy, their pods must fit on the rest of the cluster."
    return warning(
        "The group will be replaced",
        f"{old.name} has a live capacity of {old.desired}. {outcome} "
        f"{draining(old, drain)}{first if drain and not inherits else ''} "
        f"Other people's entries that are lost: {', '.join(lost) or 'none'}.",
    )


def _growth(old: Group, new: NewGroup) -> str:
    if new.size is None and new.room is not None:
        return ", and then takes over the live size, within its bounds"
    size = new.size_after(old)
    return "" if size == new.size else f", and is then brought to {size}"


def draining(old: Group, where: str | None) -> str:
    if where:
        return f"The nodes of {old.name} are drained before they end."
    hooks = (hook["lifecycle_transition"] for hook in old.hooks or ())
    unless = ", unless its termination hook sees to that" * (TERMINATING in hooks)
    return f"The instances of {old.name} end without a drain{unless}."


def _start(wanted: Declaration, old: Group, predecessor: Group | None) -> str:
    if not creation.is_size_known(wanted):
        if predecessor:
            return "starts at no less than that, within its bounds, whatever desired_capacity is"
        return "starts at its configured size"
    size = creation.starting_sizes(wanted, predecessor).desired
    before, after = Unit.of(old.arguments), Unit.of(wanted.arguments)
    counts = units.instances(before, old.desired, after, size) if before != after else None
    in_instances = f", so about {counts[0]} instances become {counts[1]}" if counts else ""
    return f"starts at {size}{in_instances}"


def _attachments(wanted: Declaration, old: Group) -> str:
    inherited = lineage.attachments_to_inherit(wanted, old)
    left = old.attachments.keys() - inherited.keys() - membership.attachments(wanted.arguments)
    gets = f"It inherits {listed(inherited)}." if inherited else "It inherits no attachment."
    return f"{gets} It does not inherit {listed(left)}." if left else gets


def new_member(wanted: Declaration, old: Group) -> Iterator[Problem]:
    """A provider cannot tell a plain create from a renamed key or a tainted group's replacement."""
    if creation.is_size_known(wanted):
        if problems := units.mismatch(old, "its successor", wanted.arguments):
            yield from problems
            return
        yield from _sizes(wanted, old)
    if (entry := journal.unfinished(old)) and entry.kind != "destroy":
        detail = f"{checks.in_another_move(old).detail} Until then it cannot be destroyed."
        yield warning(f"{old.name} cannot hand over yet", detail)
    policy = default_drain.applied(wanted.policy, old.tags)
    where = membership.drain_for_predecessors(old) or (
        policy.drain if policy.drains("destroy") else None
    )
    is_certain = where or membership.read(old)
    fate = f" If the old group is destroyed: {draining(old, where)}" if is_certain else ""
    # The CLIs show only one of the warnings that share a summary.
    yield warning(
        f"The new group succeeds {old.name}",
        f"{old.name} has the same lineage, and a live capacity of {old.desired}. "
        f"The new group {_start(wanted, old, old)}. {_attachments(wanted, old)}{fate} If it has "
        "nothing to do with this group, choose another lineage.",
    )


def _sizes(wanted: Declaration, old: Group) -> Iterator[Problem]:
    sizes, desired = creation.starting_sizes(wanted, old), wanted.arguments["desired_capacity"]
    yield from against_limit(wanted, old)
    if sizes.max_size < old.desired:
        yield warning(
            f"The new group cannot take over from {old.name}",
            f"Its max_size is {sizes.max_size}, and {old.name} runs at {old.desired}. A destroy of "
            "that group is refused until the maximum is raised.",
            ("max_size",),
        )
    theirs = membership.read(old)
    if theirs and isinstance(desired, int) and desired < min(theirs.size or 0, sizes.desired):
        yield warning(
            "The fleet stays larger than configured",
            f"desired_capacity is {desired} here and was {theirs.size} for {old.name}, but a "
            f"successor starts at the live size. To shrink it, lower the number in a later apply.",
            ("desired_capacity",),
        )


def against_limit(wanted: Declaration, old: Group) -> Iterator[Problem]:
    """A handover keeps the capacity, but with other weights that can be far fewer instances."""
    size = max(old.desired, creation.starting_sizes(wanted, old).desired)
    before, after = Unit.of(old.arguments), Unit.of(wanted.arguments)
    limit = wanted.policy.max_scale_in_percent
    yield from units.over_limit(before, old.desired, after, size, limit)


def unsettled_member(found: Sequence[Group]) -> Problem:
    return warning(
        "The predecessor is not known yet",
        f"Its lineage has {listed([f'{g.name} at {g.desired}' for g in found])}. The new "
        "group's subnets, tags or drain are not known until apply. If they put it in the same "
        "cluster, it inherits that size and the attachments.",
    )


def namesakes(elsewhere: Mapping[str, str]) -> Problem:
    groups = listed([f"{group} (by its {what})" for group, what in elsewhere.items()])
    return warning(
        "The new group has no predecessor",
        f"Its lineage is also used in another cluster: {groups}. The new group inherits "
        "nothing from there, and starts at its configured size.",
    )


def orphans(wanted: Declaration, unfinished: Sequence[Group]) -> Iterator[Problem]:
    """A group that is marked as failed is no orphan: its create lived to return its state."""
    prefix, name = wanted.arguments["name_prefix"], wanted.policy.lineage
    for group in unfinished:
        is_ours = (
            group.name == wanted.arguments["name"]
            or (isinstance(prefix, str) and prefix and group.name.startswith(prefix))
            or (name and group.tags.get(marks.LINEAGE) == name)
        )
        if can_take_over(wanted, group):
            yield warning(
                f"{group.name} will be taken over",
                f"A create with the same arguments began {group.name} and has not finished. Unless "
                "that create is still running, this apply finishes it instead of making another "
                f"group. It runs at {group.desired}, and none of its instances is ended.",
            )
        elif is_ours and not (creates.failure(group) or group.deleting):
            yield warning(
                f"{group.name} may be an orphan",
                f"{creates.describe(group)} It runs at {group.desired}, attached to "
                f"{listed(group.attachments) or 'nothing'}. This apply takes it over only if it "
                "was created with the same arguments, and is no larger than max_size.",
            )


def neighbours(state: Values, last: Record, old: Group) -> Iterator[Problem]:
    attached = [key for name, key in ownership.foreign(old, last) if name in ATTACHMENTS]
    is_drained_or_succeeded = (
        last.policy.lineage or last.policy.drain or placement.clusters(old.tags)
    )
    if state["outlived_by"] is None and old.desired and (attached or is_drained_or_succeeded):
        yield warning(
            "What the old nodes need may be destroyed first",
            "Terraform may remove an old group's attachments, access entry, role policies and "
            "security group rules while its instances still run. Run `fleetkeel adopt`, or add "
            "these lines for each group that this plan removes or replaces, and apply that by "
            "itself before this change:\n"
            "  outlived_by = [aws_eks_access_entry.NAME.id]  # on the group; [] if there is none\n"
            "  lifecycle { create_before_destroy = true }    # on each attachment\n"
            'See "Keep what the nodes need" in docs/reference/adopting.md.',
        )

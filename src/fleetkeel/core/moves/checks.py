"""What only a move needs of its groups, checked before its first change."""

from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import replace

from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group, Instance, Refresh
from fleetkeel.core.model.journal import BoundChange, JournalEntry, Role
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import recorded_options, unfinished
from fleetkeel.core.moves.group_changes import FENCED_PROCESSES, discovery_tags
from fleetkeel.core.moves.options import DEFAULT_SURGE, Options, in_an_apply
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import blockers, placement
from fleetkeel.core.schema.validation import MAX_ENTRIES
from fleetkeel.core.wording import listed

_OF_AN_APPLY = in_an_apply(Policy.of())


def against_shifting(blue: Group, green: Group, move: JournalEntry) -> Iterator[Problem]:
    entry = journal.read(green)
    maximum = journal.owners_bound(green, entry, "max")
    yield from blockers.against_taking_over(
        blue, green, move.extra + max(blue.desired, move.target), maximum
    )
    yield from blockers.against_emptying(blue)
    yield from _protection(blue, {each.id for each in blue.instances})
    ours = set(entry.suspended if entry else ())
    yield from blockers.suspended(green, {"Launch", "AddToLoadBalancer"} - ours)
    yield from _discovery(blue, green)
    yield from _clusters(blue, green)
    types = list({**blue.attachments, **green.attachments}.values())
    if any(types.count(each) > MAX_ENTRIES for each in set(types)):
        detail = f'With those of "{blue.name}", "{green.name}" would have over {MAX_ENTRIES}.'
        yield Problem("Too many attachments", f"{detail} Detach some.")
    if "vpc-lattice" in types:
        detail = "VPC Lattice target groups are attached, but their health is not read."
        yield warning("Target health is unknown", detail)


def _clusters(blue: Group, green: Group) -> Iterator[Problem]:
    """A plain group's tag may be out of date, but a node group's nodes join only its cluster."""
    theirs = placement.clusters(blue.tags)
    if green.node_group and theirs and green.node_group.cluster not in theirs:
        detail = (
            f'The nodes of "{blue.label}" are in {listed(theirs)}, so their pods cannot move to '
            f"{green.label}. Name a node group of the same cluster."
        )
        yield Problem("Wrong cluster", detail)


def _discovery(blue: Group, green: Group) -> Iterator[Problem]:
    """A shift gives green the discovery tags that it lacks, but overwrites none."""
    theirs, prefix = discovery_tags(green), marks.AUTOSCALER_PREFIX
    for key, (value, _) in discovery_tags(blue).items():
        if key in theirs and theirs[key].value.lower() == "false" != value.lower():
            detail = (
                f'"{green.name}" has the tag {prefix}{key}={theirs[key].value}, where '
                f'"{blue.name}" has {value}. An autoscaler that matches the value would find '
                "neither group afterwards. Remove the tag, and the shift gives it blue's."
            )
            yield Problem("Green is hidden from the autoscaler", detail)
    if hints := [
        k for k in blue.tags if k.startswith(f"{prefix}node-template/") and k not in green.tags
    ]:
        detail = (
            f'These tags describe the nodes of "{blue.name}", so "{green.name}" does not get them: '
            f"{listed(hints)}. Give it its own, or the autoscaler may not grow it from zero."
        )
        yield warning("Green lacks the autoscaler's hints", detail)


def against_moving(group: Group, refresh: Refresh | None) -> Iterator[Problem]:
    yield from blockers.against_changing(group, refresh)
    if group.hosts_ecs:
        detail = (
            f'"{group.name}" has the tag {marks.ECS_MANAGED}, so its instances run ECS tasks, '
            "which Fleetkeel cannot drain. Replace them with an instance refresh, and turn on the "
            "capacity provider's managed draining."
        )
        yield Problem("Group belongs to ECS", detail)


def against_destroying(group: Group) -> Iterator[Problem]:
    """For the resource of an Auto Scaling group, whose destroy ends by deleting that."""
    if group.node_group:
        detail = (
            f'"{group.name}" is the group behind {group.label}, which would break without it. '
            "Take it out of the state, and delete the node group through EKS instead."
        )
        yield Problem("Group belongs to a managed node group", detail)


def against_rolling(
    group: Group, entry: JournalEntry, old: Sequence[Instance], options: Options
) -> Iterator[Problem]:
    """`old` are the instances that it would replace."""
    if not old:
        return
    ids = {each.id for each in old}
    # Instances that it will not touch may be in Standby, or protected.
    is_overruled = options.protected == "replace"
    touched = tuple(replace(each, protected=False) if is_overruled else each for each in old)
    yield from blockers.against_emptying(replace(journal.undone(group), instances=touched))
    yield from blockers.suspended(journal.undone(group), {"Launch", "AddToLoadBalancer"})
    yield from _protection(group, ids)
    yield from (replace(each, warning=True) for each in blockers.standby(group))
    size = max(entry.target + entry.extra, 0 if entry.bounds else group.desired)
    surge = (options.surge or DEFAULT_SURGE).of(size)
    yield from room_for_surge(group, size, surge, max((each.weight for each in old), default=1))


def room_for_surge(group: Group, size: int, surge: int, weight: int) -> Iterator[Problem]:
    if (room := group.max_size - size) < weight:
        whole = f", or to {size + surge} for the whole surge" if surge > weight else ""
        detail = (
            f'"{group.name}" runs {size} and its max_size is {group.max_size}, so no new instance '
            f"can start before an old one ends. Raise max_size to at least {size + weight}{whole}."
        )
        yield Problem("No room for a surge", detail, ("max_size",))
    elif room < surge:
        detail = f'The max_size of "{group.name}" leaves room for a surge of {room}, not {surge}.'
        yield warning("The surge is smaller", f"{detail} The roll will take longer.")


def _protection(group: Group, ids: Container[str]) -> Iterator[Problem]:
    if not group.protected_by_hand and any(e.protected and e.id in ids for e in group.instances):
        detail = f'"{group.name}" protects its instances from scale-in. A move still ends them.'
        yield warning("Instances are protected", detail)


def room_for_journal(
    group: Group,
    peer: Group | None,
    role: Role,
    external: Collection[str] = (),
    options: Options = _OF_AN_APPLY,
) -> list[Problem]:
    """Measures the longest entry that the move could write.

    `external` are the target groups that have the instances without being attached to the group.
    """
    peer = peer or group
    size, own = max(group.max_size, peer.max_size), discovery_tags(group)
    given, change = discovery_tags(peer) if role == "green" else own, BoundChange(size, size, size)
    longest = JournalEntry(
        role, "destroy", "", "", True, {"min": change, "max": change}, FENCED_PROCESSES, given | own
    ).paired_with(peer)
    longest = replace(longest, asked=size, zone_gap=size)
    if role == "blue":
        longest = replace(
            longest, step="finish", rolling_back=True, fenced=True, target=size, green_size=size
        )
        attached = list(map(journal.digest, group.attachments))
        # Any target group may turn out to have local health, which names a workload.
        counted = [*attached, *map(journal.digest, external)]
        local = {each: [each] for each in counted}
        targets = dict.fromkeys(counted, size)
        longest = replace(longest, attached=attached, tagged=[*given], targets=targets, local=local)
        name, recorded = "x" * journal.NAME_LENGTH, recorded_options.encode(options)
        longest = replace(longest, began_at=2**32, began_by=name, cluster=name, options=recorded)
    # The lease and a contender's; then the retired mark, or blue's discovery tags.
    needed = len(journal.encode(longest)) + 2 + (len(given.keys() - own) if role == "green" else 1)
    # AWS does not count its own tags, and ours will be written over.
    ours = ("aws:", marks.JOURNAL, marks.LEASE, marks.SHIFT, marks.RETIRED, marks.ROLLED)
    free = MAX_ENTRIES - sum(not key.startswith(ours) for key in group.tags)
    if needed <= free:
        return []
    detail = (
        f'The journal needs {needed} tags on "{group.name}", and only {free} of the {MAX_ENTRIES} '
        f"that AWS allows are free. Remove {needed - free}."
    )
    return [Problem("No room for the journal", detail)]


def in_another_move(group: Group) -> Problem:
    return Problem("Another move is unfinished", unfinished.describe(group))


def needs_its_cluster(entry: JournalEntry, cluster: str | None) -> list[Problem]:
    detail = "This move began with Kubernetes, and has marked nodes. Drop --no-kubernetes."
    return (
        [Problem("Move needs its cluster", detail)] if entry.kubernetes and cluster is None else []
    )


def wrong_cluster(cluster: str, group: Group, remedy: str = "") -> Problem:
    detail = f'No instance of "{group.label}" is a node of {cluster}, so nothing would be drained.'
    return Problem("Wrong cluster", f"{detail} Name the right cluster. {remedy}".strip())

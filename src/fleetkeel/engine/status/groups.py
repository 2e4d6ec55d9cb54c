"""Why a group is or is not ready."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fleetkeel.aws import balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import creates, journal, marks
from fleetkeel.core.model.group import FailedLaunch, Group, Refresh
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.model.situation import Observation
from fleetkeel.core.moves import holdups, journal_copies
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.rules import readiness
from fleetkeel.engine import cluster_choice, kinds, observe
from fleetkeel.engine.status import moves, out_of_date
from fleetkeel.engine.status.cluster_views import View, Views
from fleetkeel.engine.status.moves import MoveStatus
from fleetkeel.engine.status.out_of_date import OutOfDate

WIPED = "Another tool has removed the journal's tags. Either command below puts them back first."


@dataclass(frozen=True)
class Status:
    group: Group
    serving: int
    reasons: tuple[str, ...]
    failures: tuple[FailedLaunch, ...] = ()
    refresh: Refresh | None = None
    move: MoveStatus | None = None
    out_of_date: OutOfDate | None = None
    """None if that could not be looked into."""
    cordoned: int = 0
    """Nodes that a move has cordoned. They still run their pods, but do not count as ready."""
    peer_label: str = ""
    """What users call the other group of its move, or the one that took over from it."""

    @property
    def state(self) -> str:
        group = self.group
        if group.deleting:
            return "deleting"
        if group.is_moving:
            return "moving"
        if group.is_retired:
            return "retired"
        if self.serving < group.desired or group.is_starting:
            return "not ready"
        return "changing" if self.refresh or _is_changing(group) else "ready"

    @property
    def needs_a_roll(self) -> bool:
        """Whether it has out-of-date instances that nothing is replacing."""
        is_idle = not (self.group.is_moving or self.refresh)
        return is_idle and self.out_of_date is not None and self.out_of_date.count > 0

    @property
    def successor(self) -> str | None:
        return self.group.tags.get(marks.RETIRED) or None


@dataclass(frozen=True)
class Survey:
    groups: Sequence[Status]
    warnings: Sequence[Problem] = ()
    """About what could not be read."""


def survey(
    aws: Region, names: Sequence[str], cluster: str | None = None, *, allow_missing: bool = False
) -> Survey:
    """The named groups, or else all those of the cluster or the region.

    Of all, only the unsettled ones have their targets, activities and cluster read.
    """
    if names:
        groups = _named(aws, names, allow_missing)
    else:
        groups = sorted(aws.groups.all(), key=lambda group: group.label)
    views = Views(aws, cluster)
    if cluster and views.named and not names:
        groups = _of_cluster(groups, cluster, views.named)
    statuses = [_status(aws, group, views, closely=bool(names)) for group in groups]
    # A refresh gives the group its new template only at the end.
    expected = [Observation(e.group, e.refresh).expected for e in statuses if not e.group.deleting]
    old, unread = out_of_date.survey(aws, expected)
    statuses = [replace(each, out_of_date=old.get(each.group.name)) for each in statuses]
    return Survey(_with_peer_labels(aws, statuses), [*views.problems, *unread])


def _named(aws: Region, written: Sequence[str], allow_missing: bool) -> list[Group]:
    names = list(dict.fromkeys(kinds.group_name(aws, name) for name in written))
    found = observe.existing(aws, names)
    if (missing := [name for name in names if name not in found]) and not allow_missing:
        raise observe.unknown(aws, missing)
    return [found[name] for name in names if name in found]


def _of_cluster(groups: Sequence[Group], where: str, view: View) -> list[Group]:
    """Those that have its nodes, are tagged as those are, or take over from one of them."""
    running = [group for group in groups if group.has_any_of(view.nodes)]
    names = {where, *cluster_choice.named_by(running)}
    ours = {g.name for g in groups if g in running or names & {*cluster_choice.named_by([g])}}
    peers = (marks.SHIFT, marks.RETIRED)
    return [g for g in groups if g.name in ours or ours & {g.tags.get(key) for key in peers}]


def _with_peer_labels(aws: Region, statuses: Sequence[Status]) -> list[Status]:
    """Marks have the names of Auto Scaling groups, which for a node group mean little."""
    peers = [each.move.entry.peer if each.move else each.successor or "" for each in statuses]
    known = {each.group.name: each.group for each in statuses}
    known |= observe.existing(aws, sorted({*peers} - known.keys()))
    return [
        replace(status, peer_label=known[peer].label if peer in known else peer)
        for status, peer in zip(statuses, peers, strict=True)
    ]


def _is_changing(group: Group) -> bool:
    return any(each.is_starting or each.is_leaving for each in group.instances)


def _status(aws: Region, group: Group, views: Views, closely: bool) -> Status:
    short = group.launched_capacity < group.desired
    closely = (closely or short or _is_changing(group) or group.is_moving) and not group.deleting
    if readiness.hooks_holding(group):
        group = reads.with_hooks(aws, group)
    view = views.of(group, is_draining=_is_draining(group)) if closely else views.named
    entry, move, faults = None, None, []
    try:
        if view and (wiped := journal_copies.wiped_entry(view.claims, group)):
            group, faults = journal_copies.with_entry(group, wiped), [WIPED]
        if entry := journal.unfinished(group):
            move = _move(aws, group, entry, view, views)
    except Refusal as refusal:
        faults += map(str, refusal.problems)
    health = balancers.target_health(aws, group.attachments) if closely and group.instances else {}
    since = group.seen_at - observe.LOOK_BACK_SECONDS
    failures = reads.failed_launches(aws, group.name, since) if closely else []
    refresh = reads.active_refresh(aws, group.name) if closely else None
    local = [arn for arn in health if entry and journal.digest(arn) in entry.local]
    nodes = view.nodes if view else None
    state = readiness.assess(group, health, nodes, local=local)
    theirs = holdups.without_our_doing(state, entry, nodes or {})
    reasons = [*readiness.hooks_holding(group), *readiness.explain(theirs), *faults]
    reasons += [creates.describe(group)] if group.is_starting else []
    reasons += move.waiting_for if move else ()
    unique = tuple(dict.fromkeys(reasons))
    cordoned = len(state.cordoned) - len(theirs.cordoned)
    return Status(group, state.capacity, unique, tuple(failures), refresh, move, cordoned=cordoned)


def _move(
    aws: Region, group: Group, entry: JournalEntry, view: View | None, views: Views
) -> MoveStatus:
    """Who began it and how to finish it are known even to someone who may not watch its pods."""
    try:
        return moves.of(aws, group, entry, view.cluster if view and entry.has_cluster else None)
    except Refusal as refusal:
        if not view:
            raise
        detail = refusal.problems[0].detail
        views.problems.append(warning(f"The pods of {group.label} were not read", detail))
        return moves.of(aws, group, entry, None)


def _is_draining(group: Group) -> bool:
    with suppress(Refusal):
        return (entry := journal.unfinished(group)) is not None and entry.has_cluster
    return False

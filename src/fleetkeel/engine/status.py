"""Why a group is or is not ready."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fleetkeel.aws import balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import creates, journal, marks, templates
from fleetkeel.core.model.cluster import Node
from fleetkeel.core.model.group import FailedLaunch, Group, Refresh
from fleetkeel.core.model.journal import Entry
from fleetkeel.core.model.situation import Observation
from fleetkeel.core.moves import diagnosis
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Memory, Move
from fleetkeel.core.moves.options import Amount, Options
from fleetkeel.core.problems import Refusal
from fleetkeel.core.rules import readiness
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine import images, kinds, observe
from fleetkeel.engine.moves import leases
from fleetkeel.engine.moves.cluster_reader import ClusterReader
from fleetkeel.engine.moves.observer import SEARCH_SECONDS, Observer
from fleetkeel.engine.moves.pod_target_reader import PodTargetReader
from fleetkeel.kube.cluster import Cluster


@dataclass(frozen=True)
class MoveStatus:
    kind: str
    role: str
    peer: str
    step: str | None
    """Only blue's journal has it."""
    rolling_back: bool
    target: int | None
    runner: str | None
    runner_idle_seconds: float | None
    nodes_left: int | None = None
    pods_pending: int | None = None
    waiting_for: Sequence[str] = ()

    @property
    def is_running(self) -> bool:
        idle = self.runner_idle_seconds
        return idle is not None and idle < leases.EXPIRY_SECONDS


@dataclass(frozen=True)
class Status:
    group: Group
    serving: int
    reasons: tuple[str, ...]
    failures: tuple[FailedLaunch, ...] = ()
    refresh: Refresh | None = None
    move: MoveStatus | None = None
    out_of_date: int | None = None
    """Instances of an old launch template. None if that was not looked into."""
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
    def successor(self) -> str | None:
        return self.group.tags.get(marks.RETIRED) or None


def survey(
    aws: Region,
    names: Sequence[str],
    cluster: Cluster | None = None,
    *,
    allow_missing: bool = False,
) -> list[Status]:
    """The named groups, or all of them. Of all, only the unsettled ones cost further calls."""
    names = [kinds.group_name(aws, name) for name in names]
    if names:
        found = observe.existing(aws, names)
        missing = [name for name in names if name not in found]
        if missing and not allow_missing:
            raise observe.unknown(aws, missing)
        groups = [found[name] for name in dict.fromkeys(names) if name in found]
    else:
        groups = sorted(aws.groups.all(), key=lambda group: group.label)
    nodes = cluster.nodes() if cluster else None
    statuses = [_status(aws, group, cluster, nodes, closely=bool(names)) for group in groups]
    return _with_peer_labels(aws, statuses)


def _with_peer_labels(aws: Region, statuses: Sequence[Status]) -> list[Status]:
    """Marks have the names of Auto Scaling groups, which for a node group mean little."""
    peers = [each.move.peer if each.move else each.successor or "" for each in statuses]
    known = {each.group.name: each.group for each in statuses}
    known |= observe.existing(aws, sorted({*peers} - known.keys()))
    return [
        replace(status, peer_label=known[peer].label if peer in known else peer)
        for status, peer in zip(statuses, peers, strict=True)
    ]


def _is_changing(group: Group) -> bool:
    return any(each.is_starting or each.is_leaving for each in group.instances)


def _status(
    aws: Region,
    group: Group,
    cluster: Cluster | None,
    nodes: Mapping[str, Node] | None,
    closely: bool,
) -> Status:
    short = group.launched_capacity < group.desired
    closely = (closely or short or _is_changing(group) or group.is_moving) and not group.deleting
    if readiness.hooks_holding(group):
        group = reads.with_hooks(aws, group)
    health = balancers.target_health(aws, group.attachments) if closely and group.instances else {}
    # With every group listed, a cluster is not expected to know them all.
    if nodes is not None and not closely and not group.has_any_of(nodes):
        cluster, nodes = None, None
    since = group.seen_at - observe.LOOK_BACK_SECONDS
    failures = reads.failed_launches(aws, group.name, since) if closely else []
    refresh = reads.active_refresh(aws, group.name) if closely else None
    entry, move, faults = None, None, []
    try:
        entry = journal.unfinished(group)
        move = _move(aws, group, entry, cluster) if entry else None
    except Refusal as refusal:
        faults = [str(problem) for problem in refusal.problems]
    local = [arn for arn in health if entry and journal.digest(arn) in entry.local]
    state = readiness.assess(group, health, nodes, local=local)
    theirs = diagnosis.without_our_doing(state, entry, nodes or {})
    reasons = [*readiness.hooks_holding(group), *readiness.explain(theirs), *faults]
    reasons += [creates.describe(group)] if group.is_starting else []
    reasons += move.waiting_for if move else ()
    # A refresh gives the group its new template only at the end.
    expected = Observation(group, refresh).expected
    old = _count_out_of_date(aws, expected) if closely else None
    return Status(
        group, state.capacity, tuple(dict.fromkeys(reasons)), tuple(failures), refresh, move, old
    )


def _count_out_of_date(aws: Region, group: Group) -> int:
    aliases = observe.aliases(aws, group)
    wanted = images.behind_parameters(aws, group, aliases)
    on_old_templates = {each.id for each in templates.out_of_date(group, aliases)}
    return len(on_old_templates | images.on_another(aws, group, wanted, {}))


def _move(aws: Region, group: Group, entry: Entry, cluster: Cluster | None) -> MoveStatus:
    renewals = {name: leases.last_renewal(each) for name, each in leases.runners(group).items()}
    runner = max(renewals, key=renewals.__getitem__, default=None)
    is_blue = entry.role == "blue"
    status = MoveStatus(
        kind=entry.kind,
        role=entry.role,
        peer=entry.peer,
        step=entry.step if is_blue else None,
        rolling_back=entry.back,
        target=entry.target if is_blue else None,
        runner=runner,
        runner_idle_seconds=max(0, round(aws.clock.now() - renewals[runner])) if runner else None,
    )
    if not is_blue or entry.step == "open":
        return status
    move = _as_a_runner_would_see_it(aws, Side(group, entry), cluster)
    pending = move.snapshot.pods.by_node.get("", ())
    return replace(
        status,
        nodes_left=len(diagnosis.left_to_remove(move)),
        pods_pending=sum(not pod.stays for pod in pending) if cluster else None,
        waiting_for=diagnosis.waiting_for(move),
    )


def _as_a_runner_would_see_it(aws: Region, blue: Side, cluster: Cluster | None) -> Move:
    peer = observe.existing(aws, [blue.entry.peer]).get(blue.entry.peer)
    green = Side(peer, Entry("green")) if peer and blue.entry.names(peer) else None
    # The journal lacks the runner's options. With these, only what would stop any run shows.
    options = Options(consent=Consent(unmanaged=True, local_data=True))
    is_gradual = blue.entry.kind == "roll" or blue.entry.step == "empty"
    move = Move(blue, green, options=replace(options, surge=Amount(1)) if is_gradual else options)
    observer = Observer(aws, search_age=SEARCH_SECONDS)  # --watch asks again and again.
    move = replace(move, snapshot=observer.look(move, blue.entry.step))
    if not cluster:
        return move
    # What there is to read of pods depends on the batch, which only the nodes show.
    reader = ClusterReader(cluster)
    move = replace(move, snapshot=replace(move.snapshot, cluster=cluster.view()))
    begun = (node for node in move.nodes(move.old) if marks.DRAINING in node.annotations)
    move = replace(move, memory=Memory(batch=frozenset(node.instance_id for node in begun)))
    move = reader.read(move, aws.clock.now)
    pod_targets = PodTargetReader(aws, search_age=SEARCH_SECONDS).read(move)
    return replace(move, snapshot=replace(move.snapshot, pod_targets=pod_targets or {}))

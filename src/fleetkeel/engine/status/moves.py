"""How an unfinished move stands, what holds it up, and how to finish or undo it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import holdups, recorded_options, unfinished
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Memory, Move
from fleetkeel.core.moves.options import Amount, Options
from fleetkeel.core.rules.eviction import Consent
from fleetkeel.engine import observe
from fleetkeel.engine.moves import leases
from fleetkeel.engine.moves.cluster_reader import ClusterReader
from fleetkeel.engine.moves.observer import SEARCH_SECONDS, Observer
from fleetkeel.engine.moves.pod_target_reader import PodTargetReader
from fleetkeel.kube.cluster import Cluster


@dataclass(frozen=True)
class MoveStatus:
    entry: JournalEntry
    """The group's own."""
    blue: Side
    """The group whose entry describes the move as a whole."""
    runner: str | None
    runner_idle_seconds: float | None
    is_running: bool
    nodes_left: int | None = None
    pods_pending: int | None = None
    waiting_for: Sequence[str] = ()

    def finish_command(self, flags: str) -> str:
        return unfinished.finish_command(self.blue.group, flags)

    def undo_command(self, flags: str) -> str | None:
        return unfinished.undo_command(self.blue.group, self.blue.entry, flags)


def of(aws: Region, group: Group, entry: JournalEntry, cluster: Cluster | None) -> MoveStatus:
    peer = observe.existing(aws, [entry.peer]).get(entry.peer)
    own = Side(group, entry)
    runner, idle_seconds = leases.latest(group) or (None, None)
    status = MoveStatus(
        entry, unfinished.blue_of(own, peer), runner, idle_seconds, leases.is_held(group)
    )
    if entry.role != "blue" or entry.step == "open":
        return status
    move = _as_a_runner_would_see_it(aws, own, peer, cluster)
    pending = move.snapshot.pods.by_node.get("", ())
    return replace(
        status,
        nodes_left=len(holdups.left_to_remove(move)),
        pods_pending=sum(not pod.is_node_bound for pod in pending) if cluster else None,
        waiting_for=holdups.waiting_for(move),
    )


def _options(blue: Side) -> Options:
    if blue.entry.began_at:
        return recorded_options.decode(blue.group, blue.entry)
    # An earlier release recorded none. With these, only what would stop any run shows.
    options = Options(consent=Consent(unmanaged=True, local_data=True))
    is_gradual = blue.entry.kind == "roll" or blue.entry.step == "empty"
    return replace(options, surge=Amount(1)) if is_gradual else options


def _as_a_runner_would_see_it(
    aws: Region, blue: Side, peer: Group | None, cluster: Cluster | None
) -> Move:
    green = Side(peer, JournalEntry("green")) if peer and blue.entry.names(peer) else None
    move = Move(blue, green, options=_options(blue))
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

"""Makes the calls to a cluster that a move's actions stand for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from fleetkeel.core.clock import Clock
from fleetkeel.core.model import claims
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import TEMPLATE_HASH, Denial, NodePatch, Pod, Unreachable
from fleetkeel.core.moves import claiming, overlap
from fleetkeel.core.moves.actions import Permit, PostEvents, Readopt, RemovePlaceholders
from fleetkeel.core.moves.acts import Dismiss, Disown, Evict, Recall
from fleetkeel.core.moves.move import Memory, Move
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.engine.moves.cluster_reader import read_claims
from fleetkeel.kube.cluster import Cluster

AMEND_TRIES = 5


def write_claims(cluster: Cluster, wanted: Claims) -> bool:
    """False if another runner has written since they were read."""
    return cluster.write_claims(claims.encode(wanted), wanted.version)


def amend_claims(cluster: Cluster, amend: Callable[[Claims], Claims]) -> None:
    """Gives something back early. If that fails, it lapses by itself."""
    with suppress(Refusal):
        for _ in range(AMEND_TRIES):
            found = read_claims(cluster)
            if (amended := amend(found)) == found or write_claims(cluster, amended):
                return


def patch(cluster: Cluster, patches: Sequence[NodePatch]) -> bool:
    return all(cluster.each(cluster.patch, patches))


def post_events(cluster: Cluster, action: PostEvents) -> None:
    send = partial(cluster.post_event, reason=action.reason, message=action.message)
    with suppress(Unreachable):  # An Event is a courtesy, not worth a second try.
        cluster.each(send, action.nodes)


def evict(
    cluster: Cluster, permit: Permit, move: Move, clock: Clock, warn: Callable[[Problem], None]
) -> None:
    memory, taken = move.memory, [a for a in permit.acts if isinstance(a, Evict | Dismiss | Recall)]
    pods = [act.pod for act in taken]
    forced = {act.pod.uid for act in taken if not isinstance(act, Recall) and act.is_forced}
    done = memory.settled if isinstance(taken[0], Dismiss) else memory.evicted
    _note_first_pods(move, pods)

    def work_through(queue: Sequence[Pod]) -> list[tuple[Pod, Denial]]:
        """One at a time: evictions that share a budget would only collide in writing it."""
        overruled = []
        for pod in queue:
            if clock.now() >= permit.expires_at:
                break
            denial = cluster.evict(pod)
            if denial and denial.by_budget and pod.uid in forced:
                cluster.delete(pod)
                overruled.append((pod, denial))
            elif denial:
                memory.denials[pod.uid] = denial
                if denial.by_budget and not forced:
                    break
                continue
            done.add(pod.uid)
        return overruled

    for pod, denial in chain.from_iterable(cluster.each(work_through, _queues(move, pods))):
        warn(warning("Pod deleted by force", f"{pod} could not be evicted: {denial.reason}."))
    for pod in (pod for pod in pods if pod.uid in memory.evicted):
        if move.snapshot.is_at_work(pod):
            warn(
                warning("Work was cut short", f"{pod} had not finished, and was evicted by force.")
            )
        elif (
            pod.ready
            and not pod.finishes
            and pod.workload in move.owed
            and overlap.is_alone(move, pod)
        ):
            memory.down_since[pod.workload] = move.snapshot.cluster_time
    _give_back(cluster, move, {pod.uid for pod in pods if not pod.disowned} - done)


def disown(cluster: Cluster, permit: Permit, move: Move, clock: Clock) -> None:
    memory, pods = move.memory, [act.pod for act in permit.acts if isinstance(act, Disown)]
    _note_first_pods(move, pods)

    def send(pod: Pod) -> None:
        if clock.now() >= permit.expires_at:
            return
        # Noted first, since the patch may land though its reply is lost.
        memory.disowned[pod.uid] = pod, clock.now()
        memory.settled.discard(pod.uid)
        memory.denials.pop(pod.uid, None)
        if denial := cluster.disown(pod, overlap.mark(move, pod)):
            memory.denials[pod.uid] = denial
            del memory.disowned[pod.uid]

    cluster.each(send, pods)
    _give_back(cluster, move, {pod.uid for pod in pods} - memory.disowned.keys())


def readopt(cluster: Cluster, action: Readopt, move: Move) -> None:
    pod = action.pod
    if denial := cluster.readopt(pod, action.mark):
        detail = (
            f"{pod} is to go back to its ReplicaSet, but cannot be changed: {denial.reason}. "
            f"Run this again, or give it the label {TEMPLATE_HASH}={action.mark.template_hash}."
        )
        raise Refusal(Problem("Pods are left over", detail))
    move.memory.settled.add(pod.uid)
    _give_back(cluster, move, {pod.uid})


def remove_placeholders(cluster: Cluster, action: RemovePlaceholders, memory: Memory) -> None:
    listed = cluster.placeholders(action.every_one_of) if action.every_one_of else []
    cluster.each(cluster.remove_placeholder, [*listed, *(pod.name for pod in action.placeholders)])
    memory.removed_placeholders |= {pod.uid for pod in action.placeholders}


def _note_first_pods(move: Move, pods: Sequence[Pod]) -> None:
    first_pods = move.memory.first_pods
    for workload in {pod.workload for pod in pods} - first_pods.keys():
        first_pods[workload] = frozenset(pod.uid for pod in move.pods_of(workload))


def _give_back(cluster: Cluster, move: Move, uids: set[str]) -> None:
    """The claims on pods that are staying after all."""
    if any(uid in uids for debt in move.snapshot.claims.debts.values() for uid in debt.pods):
        amend_claims(cluster, partial(claiming.released, uids=uids))


def _queues(move: Move, pods: Sequence[Pod]) -> list[list[Pod]]:
    queues: dict[object, list[Pod]] = defaultdict(list)
    for pod in pods:
        budgets = tuple(move.snapshot.budgets.of(pod))
        queues[budgets if budgets and pod.ready else pod.uid].append(pod)
    return list(queues.values())

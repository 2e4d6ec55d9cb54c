"""Makes the calls to a cluster that a move's actions stand for."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from fleetkeel.core.clock import Clock
from fleetkeel.core.model import claims
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import Denial, NodePatch, Pod, Unreachable
from fleetkeel.core.moves import claiming
from fleetkeel.core.moves.actions import Announce, Permit
from fleetkeel.core.moves.acts import Evict, Recall
from fleetkeel.core.moves.move import Move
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


def announce(cluster: Cluster, action: Announce) -> None:
    send = partial(cluster.announce, reason=action.reason, message=action.message)
    with suppress(Unreachable):  # An Event is a courtesy, not worth a second try.
        cluster.each(send, action.nodes)


def evict(
    cluster: Cluster, permit: Permit, move: Move, clock: Clock, warn: Callable[[Problem], None]
) -> None:
    memory = move.memory
    pods = [act.pod for act in permit.acts if isinstance(act, Evict | Recall)]
    forced = {act.pod.uid for act in permit.acts if isinstance(act, Evict) and act.is_forced}
    for workload in {pod.workload for pod in pods} - memory.first_pods.keys():
        memory.first_pods[workload] = frozenset(pod.uid for pod in move.pods_of(workload))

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
            memory.evicted.add(pod.uid)
        return overruled

    for pod, denial in chain.from_iterable(cluster.each(work_through, _queues(move, pods))):
        warn(warning("Pod deleted by force", f"{pod} could not be evicted: {denial.reason}."))
    spared = {pod.uid for pod in pods} - memory.evicted
    if any(uid in spared for debt in move.snapshot.claims.debts.values() for uid in debt.pods):
        amend_claims(cluster, partial(claiming.released, uids=spared))


def _queues(move: Move, pods: Sequence[Pod]) -> list[list[Pod]]:
    queues: dict[object, list[Pod]] = defaultdict(list)
    for pod in pods:
        budgets = tuple(move.snapshot.budgets.of(pod))
        queues[budgets if budgets and pod.ready else pod.uid].append(pod)
    return list(queues.values())

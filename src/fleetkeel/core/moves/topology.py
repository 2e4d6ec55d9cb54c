"""What anti-affinity and topology spread mean for a pod's replacement.

The scheduler is the judge. This only tells a pod that it will place once something old has gone
from one that needs more nodes.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence

from fleetkeel.core.model.cluster import HOSTNAME, Node, Pod
from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.rules import fit
from fleetkeel.core.rules.fit import Place
from fleetkeel.core.wording import counted

# In the scheduler's words. It gives each only for a node that has room for the pod.
_KEPT_APART = "anti-affinity rules"
_IN_THE_WAY = (_KEPT_APART, "free ports")
_SKEWED = "pod topology spread constraints"
_PLACES = {fit.ZONE_LABELS[0]: "zone", HOSTNAME: "node"}


def awaits_a_pod(pod: Pod, siblings: Sequence[Pod]) -> bool:
    """A pod that is stopping still keeps others away."""
    is_kept_away = pod.unschedulable and any(each in pod.trouble for each in _IN_THE_WAY)
    return is_kept_away and any(each.is_stopping for each in siblings)


def awaits_a_node(snapshot: Snapshot, pod: Pod, going: Container[str], spare: int) -> bool:
    """A drained node still counts as a place with no pod, so every other seems too full.

    `going` has the instances of the running moves. A paused move's nodes may stay for long.
    Nor can a node go that has more of the workload's pods than the `spare` that may be evicted.
    See https://github.com/kubernetes/kubernetes/issues/106396
    """
    if not (pod.unschedulable and pod.topology.spread and _SKEWED in pod.trouble):
        return False
    every = (snapshot.nodes or {}).values()
    nodes = [each for each in every if fit.admits(_untainted(each), (), pod.affinities)]
    staying = [each for each in nodes if not (each.cordoned and each.instance_id in going)]
    siblings = snapshot.pods.by_workload[pod.workload]
    placed = Counter(each.node for each in siblings if not each.is_stopping)
    return any(
        _fewest(nodes, key, placed) < min(_fewest(staying, key, placed), spare + 1)
        for key in pod.topology.spread
    )


def holds_up_its_siblings(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether its node has several pods that are spread by host name.

    As that node empties it becomes the one with the fewest, and no other may take the rest. Nor
    could a pod come back to it from a broken new node. A disowned pod still counts where it is.
    """
    if pod.topology.spread != (HOSTNAME,) or pod.topology.spreads_by_revision:
        return False
    here = snapshot.pods.by_node.get(pod.node, ())
    return sum(each.workload == pod.workload and each.is_serving for each in here) > 1


def awaits_its_zone(snapshot: Snapshot, pod: Pod, vacated: Sequence[Node]) -> bool:
    """Its anti-affinity leaves it only the place of a drained node, where a new one will launch."""
    is_kept_away = pod.unschedulable and _KEPT_APART in pod.trouble and keys_kept_apart(pod)
    places = [_untainted(each) for each in vacated]
    return bool(is_kept_away) and fits_beside_siblings(snapshot, pod, places)


def emptiest_zones(group: Group, without: Sequence[Instance] = ()) -> list[str]:
    """AWS launches in one of these."""
    heights = Counter(dict.fromkeys(group.zones, 0))
    heights.update(each.zone for each in group.staying if each not in without)
    return [zone for zone, height in heights.items() if height == min(heights.values())]


def vacated(group: Group, batch: Sequence[Instance]) -> list[Instance]:
    """Those in whose zones AWS will launch once the batch has gone, as they are then emptiest."""
    emptiest = emptiest_zones(group, without=batch)
    return [each for each in batch if each.zone in emptiest and len(emptiest) <= len(batch)]


def _untainted(node: Node) -> Node:
    """By default a node counts towards the spread whatever its taints."""
    return Node(node.name, node.instance_id, labels=node.labels)


def _fewest(nodes: Iterable[Node], key: str, placed: Counter[str]) -> int:
    counts: Counter[str] = Counter()
    for node in nodes:
        if key in node.labels:
            counts[node.labels[key]] += placed[node.name]
    return min(counts.values(), default=0)


def fits_beside_siblings(
    snapshot: Snapshot, pod: Pod, candidates: Sequence[Node], *, beside_itself: bool = True
) -> bool:
    """Whether its own anti-affinity would let one more pod like it run on one of the nodes."""
    if not (keys := keys_kept_apart(pod)):
        return True
    siblings = snapshot.pods.by_workload[pod.workload]
    hosts = {each.node for each in siblings if beside_itself or each.uid != pod.uid}
    taken = {
        (key, node.labels.get(key))
        for node in (snapshot.nodes or {}).values()
        if node.name in hosts
        for key in keys
    }
    return any(
        all((key, node.labels.get(key)) not in taken for key in keys)
        and fit.admits(node, pod.tolerations, pod.affinities)
        for node in candidates
    )


def short_of_places(
    snapshot: Snapshot, pods: Sequence[Pod], remaining: Sequence[Place], launchable: Sequence[Place]
) -> Iterator[str]:
    """A sentence for each workload that needs a zone or a node for each pod, and lacks one."""
    moving = {pod.uid for pod in pods}
    samples = {pod.workload: pod for pod in pods if pod.topology.anti_affinity}
    nodes = {node.name: node for node in (snapshot.nodes or {}).values()} if samples else {}
    for workload, sample in sorted(samples.items()):
        placed = [pod for pod in snapshot.pods.of(workload).replicas if pod.node in nodes]
        more = [each.node for each in launchable if fit.accepts_any([sample], [each])]
        hosts = [
            *(nodes[pod.node] for pod in placed if pod.uid not in moving),
            *(each.node for each in remaining if fit.accepts_any([sample], [each])),
            *more,
        ]
        for key in _keys_of_anti_affinity(sample) & _PLACES.keys():
            places, noun = {node.labels.get(key) for node in hosts}, _PLACES[key]
            # Anti-affinity does not apply on a node that lacks the label.
            is_unbounded = None in places or (more and key == HOSTNAME)
            if not is_unbounded and len(places) < len(placed):
                yield (
                    f"{workload} needs a {noun} for each of its {len(placed)} pods, and would have "
                    f"{counted(len(places), noun)}."
                )


def _keys_of_anti_affinity(pod: Pod) -> set[str]:
    """Of the terms by which it keeps away from pods like itself."""
    terms = pod.topology.anti_affinity
    return {key for key, selector in terms if all(each.holds(pod.labels) for each in selector)}


def keys_kept_apart(pod: Pod) -> list[str]:
    """Those wider than a node, such as the zone: a new node never has a pod to begin with."""
    return sorted(_keys_of_anti_affinity(pod) - {HOSTNAME})


def is_tied_to_its_zone(pod: Pod) -> bool:
    """Whether its replacement may well be able to run only where it does."""
    return any(key != HOSTNAME for key in (*keys_kept_apart(pod), *pod.topology.spread))

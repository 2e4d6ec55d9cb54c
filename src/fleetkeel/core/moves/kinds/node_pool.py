"""A Karpenter NodePool, as a destination. Karpenter launches only for pods that are Pending."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from fleetkeel.core.model import marks
from fleetkeel.core.model.cluster import HOSTNAME, Requirement
from fleetkeel.core.model.supply import NODE_POOL_PREFIX, NodePool, Supply
from fleetkeel.core.moves import room
from fleetkeel.core.moves.move import Move
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules import fit
from fleetkeel.core.wording import counted, listed

# Karpenter gives every node these, with whatever value a pod asks for and the NodePool allows.
_WELL_KNOWN = (
    "kubernetes.io/",
    "beta.kubernetes.io/",
    "node.kubernetes.io/",
    "topology.",
    "failure-domain.beta.kubernetes.io/",
    "karpenter.sh/",
    "karpenter.k8s.aws/",
    "eks.amazonaws.com/instance-",
    "eks.amazonaws.com/compute-type",
)
_CONTROLLER = Requirement("app.kubernetes.io/name", "In", ("karpenter",))


def supply(pool: NodePool) -> Supply:
    selector = Requirement(marks.NODE_POOL, "In", (pool.name,))
    name = NODE_POOL_PREFIX + pool.name
    return Supply(name, (selector,), pool.template, partial(_may_meet, pool))


def _may_meet(pool: NodePool, needed: Requirement) -> bool:
    key = fit.ZONE_LABELS[0] if needed.key in fit.ZONE_LABELS else needed.key
    limits = [each for each in pool.requirements if each.key == key]
    is_chosen = limits or (key.startswith(_WELL_KNOWN) and key != HOSTNAME)
    if key in pool.template.labels or not is_chosen:
        return needed.holds(pool.template.labels)
    rules = [needed._replace(key=key), *limits]
    named = [value for each in rules for value in each.values]
    beside = [str(int(value) + step) for value in named if value.isdecimal() for step in (-1, 1)]
    choices = [{}, *({key: value} for value in ("any other", *named, *beside))]
    return any(all(each.holds(labels) for each in rules) for labels in choices)


def against_supplying(move: Move, pool: NodePool) -> Iterator[Problem]:
    name = NODE_POOL_PREFIX + pool.name
    if pool.fault:
        detail = f"Karpenter would launch no node in {name}: {pool.fault}. Mend it, or use another."
        yield Problem("NodePool launches nothing", detail)
    pods = room.moving(move, (each.id for each in move.old))
    if pods and not room.launchable_for(move, pods):
        reasons = " ".join(fit.misfits(pods, room.launchable(move))[:3])
        detail = f"{reasons} Give {name} the labels and taints that they expect."
        yield Problem("No pod can run in the NodePool", detail)
    places = [each for each in room.remaining(move, move.old) if each.node in move.new_nodes]
    needed: Counter[str] = Counter()
    for pod in fit.overflow(room.unprovided(move, move.old), places):
        needed.update(dict(pod.requests))
        needed["nodes"] = 1000
    for resource, headroom in sorted(pool.headroom.items()):
        if needed[resource] > max(0, headroom):
            detail = (
                f"The pods need at least {needed[resource] / 1000:g} more {resource}, and the "
                f"limits of {name} leave {max(0, headroom) / 1000:g}. Raise spec.limits."
            )
            yield Problem("NodePool's limits are too low", detail)


def against_stranding_karpenter(move: Move) -> Iterator[Problem]:
    """On one of its own nodes, it could remove the node from under itself."""
    moving = room.moving(move, (each.id for each in move.old))
    if not (pods := [pod for pod in moving if _CONTROLLER.holds(pod.labels)]):
        return
    places = room.remaining(move, move.old)
    others = [each for each in places if marks.NODE_POOL not in each.node.labels]
    if not fit.accepts_any(pods, others):
        replicas = counted(len(move.pods_of(pods[0].workload)), "node")
        detail = (
            f"Karpenter runs in {listed(pods)}, and must not run on nodes that it manages. No "
            f"other would be left. First give it {replicas} of another group, or Fargate."
        )
        yield Problem("Karpenter would have no node", detail)

"""Whether a workload has as many ready pods as it had before a drain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from fleetkeel.core.model.baseline import Baseline
from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.model.cluster_view import Census
from fleetkeel.core.wording import listed

# A pod that is still unready at this age is failing rather than starting.
STARTING_SECONDS = 300
# No batch is drained for longer than an apply may last by default.
DRAIN_SECONDS = 6 * 3600
# With AWS's default health check, a target turns healthy after five passes 30 seconds apart.
HEALTH_SECONDS = 180


class Targets(NamedTuple):
    """A workload's pods in one target group."""

    arn: str
    healthy: int
    needed: int
    owed: int
    """What is needed, but for pods that are only expected to be registered soon."""


@dataclass(frozen=True)
class Recovery:
    baseline: Baseline
    ready: int
    needed: int
    unready: Sequence[Pod]
    targets: Sequence[Targets] = ()
    awaiting_pods: Sequence[Pod] = ()
    awaiting_nodes: Sequence[Pod] = ()
    """The scheduler can place these unready pods only once old pods, or old nodes, have gone."""
    disowned: Sequence[Pod] = ()
    """They serve until their replacements do, and are not counted."""
    refusal: str = ""
    """Why its controller cannot create a pod."""

    @cached_property
    def down(self) -> int:
        """A pod that is a target is back only once it is a healthy one."""
        return max(0, self.needed - self.ready, *(e.needed - e.healthy for e in self.targets))

    @property
    def scaled_away(self) -> int:
        return max(0, self.baseline.ready - self.needed)

    @cached_property
    def is_missing_pods(self) -> bool:
        """Whether some pod has no replacement yet, even an unready one."""
        return self.needed > self.ready + len(self.unready)

    @cached_property
    def allowance(self) -> int:
        """The budget of a workload that has none. Pods that were never ready do not widen it."""
        return allowance(min(self.baseline.ready, self.needed))

    @property
    def is_worse_off(self) -> bool:
        """Whether it lacks more ready pods than its owner has added since."""
        return self.down > self.ready + len(self.unready) - self.baseline.replicas and self.down > 0

    @cached_property
    def pending(self) -> list[Pod]:
        """The replacements that the scheduler has turned down, and will go on turning down."""
        awaiting = [*self.awaiting_pods, *self.awaiting_nodes]
        refused = [pod for pod in self.unready if pod.unschedulable and pod not in awaiting]
        # As many as were unready beforehand are not ours to find room for.
        ours = min(self.down, max(0, len(refused) - self.baseline.unready))
        return sorted(refused, key=lambda pod: -pod.created_at)[:ours]


def allowance(replicas: int) -> int:
    return max(1, replicas // 4)


def is_recreated(pod: Pod) -> bool:
    """Of the controllers of pods that run to completion, only a Job is known to try again."""
    return pod.workload.kind == "Job" or not (pod.workload.kind == "Pod" or pod.finishes)


def baseline(pods: Sequence[Pod], now: float) -> Baseline:
    live = [pod for pod in pods if pod.is_replica]
    # Pods' times are in whole seconds, and a replacement must not seem older than its baseline.
    return Baseline(len(live), sum(pod.ready for pod in live), math.floor(now))


def is_outlived(before: Baseline, pods: Sequence[Pod], now: float) -> bool:
    """Whether it is so old that only a replacement from that time could still be owed for."""
    end = before.at + DRAIN_SECONDS
    unready = (pod for pod in pods if not pod.ready and not pod.is_stopping)
    return now > end and not any(before.at <= pod.created_at <= end for pod in unready)


def assess(before: Baseline, live: Sequence[Pod], wanted: int | None) -> Recovery:
    """`live` are its pods that are not on their way out. `wanted` is its owner's word, if known."""
    unready = [pod for pod in live if not pod.ready]
    ready = len(live) - len(unready)
    # A pod that has become ready since, or that the owner has added, is not one to spare.
    before = before._replace(replicas=max(before.replicas, ready), ready=max(before.ready, ready))
    total = max(len(live), before.replicas if wanted is None else min(wanted, before.replicas))
    lingering = sum(pod.created_at < before.at for pod in unready)
    # A pod that has healed since must not make up for one that we have taken.
    may_have_healed = live if before.unready else ()
    healed = sum(p.ready and p.created_at < before.at <= p.ready_since for p in may_have_healed)
    # Unless it has taken the only place there was, so that the replacement is Pending instead.
    stuck = sum(pod.created_at < before.at or pod.unschedulable for pod in unready)
    excused = max(before.unready - healed, min(before.unready, stuck))
    if total < before.replicas:
        # An owner that scales down removes unready pods first, so only those still here count.
        excused = max(lingering, total - before.ready)
    return Recovery(before, ready, total - excused, unready)


@lru_cache(maxsize=4096)
def at_rest(before: Baseline, census: Census) -> Recovery:
    """Of a workload that has all its pods, and all ready. Most do, from one look to the next."""
    return assess(before, census.pods, None)


def explain(workload: Workload, state: Recovery) -> str:
    old = (
        f" {listed(state.disowned)} goes on serving meanwhile. If no two of its pods can be ready "
        "at once, give it the strategy Recreate."
    )
    return _shortfall(workload, state) + (old if state.disowned else "")


def _shortfall(workload: Workload, state: Recovery) -> str:
    short = next((each for each in state.targets if each.healthy < each.needed), None)
    if short and state.ready >= state.needed:
        return (
            f"{workload} has {short.healthy} of {short.needed} healthy targets in {short.arn}. If "
            "that lasts, check the controller that registers its pods, and the health check."
        )
    counts = f"{workload} has {state.ready} of {state.needed} pods ready"
    if state.refusal and state.is_missing_pods:
        return f"{counts}, and its controller cannot create the missing ones: {state.refusal}."
    newest = max(state.unready, key=lambda p: (bool(p.trouble), p.created_at), default=None)
    if newest is None:
        return f"{counts}, and its controller has not created the missing ones."
    where = f"on {newest.node} is not ready" if newest.node else "is Pending"
    return f"{counts}. {newest} {where}{': ' * bool(newest.trouble)}{newest.trouble.rstrip('.')}."

"""Rules that leave a pod alone until its work is done, or until a run has time for it."""

from collections.abc import Iterator

from fleetkeel.core import durations
from fleetkeel.core.model.cluster import Pod
from fleetkeel.core.moves import time_limit
from fleetkeel.core.moves.actions import Act
from fleetkeel.core.moves.acts import Displace, Objection
from fleetkeel.core.moves.gate.evictions import blocked
from fleetkeel.core.moves.gate.hearing import Hearing
from fleetkeel.core.moves.move import Move
from fleetkeel.core.rules.eviction import FORCE
from fleetkeel.core.rules.recovery import STARTING_SECONDS

UNFINISHED = "Work has not finished"


def work_has_finished(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """An eviction can fail a Job for good: https://github.com/kubernetes/kops/issues/11478"""
    assert isinstance(act, Displace)
    move, pod = hearing.move, act.pod
    is_own = pod.name == move.snapshot.own_pod
    if move.snapshot.is_at_work(pod) and not (act.is_forced or is_own):
        whose = "" if pod.workload.kind == "Pod" else f", of {pod.workload},"
        is_late = pod.created_at < move.snapshot.cluster_time - STARTING_SECONDS
        if pod.pending and pod.trouble and is_late:
            remedy = f"Mend it or delete it. {FORCE} overrules it"
            yield blocked(pod, f"it has work to do, but has not started: {pod.trouble}. {remedy}")
        else:
            yield _waiting(move, pod, f"Pod {pod} on {pod.node}{whose} has yet to finish.")


def pod_does_not_ask_to_stay(hearing: Hearing, act: Act) -> Iterator[Objection]:
    """A pod that runs to completion is left to `work_has_finished`."""
    assert isinstance(act, Displace)
    move, pod = hearing.move, act.pod
    if not move.snapshot.asks_to_stay(pod) or pod.finishes or act.is_forced:
        return
    asks = f"asks to stay, with the annotation {pod.asks_to_stay}"
    if pod.stays_for_ever:
        yield blocked(pod, f"it {asks}. Remove that, or move the pod. {FORCE} overrules it")
    else:
        seconds = durations.spell(pod.stays_until - move.snapshot.cluster_time)
        yield _waiting(move, pod, f"Pod {pod} on {pod.node} {asks}, for {seconds} more.")


def _waiting(move: Move, pod: Pod, sentence: str) -> Objection:
    reasons, seconds = [sentence, f"{FORCE} limits the wait."], move.options.patience_for_work
    return Objection(UNFINISHED, reasons, may_take_seconds=seconds, timer=pod.uid)


def runner_keeps_its_own_pod(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Displace)
    if act.pod.name == hearing.move.snapshot.own_pod:
        yield Objection()


def pod_can_be_back_in_time(hearing: Hearing, act: Act) -> Iterator[Objection]:
    assert isinstance(act, Displace)
    if not time_limit.allows(hearing.move, act.pod):
        yield Objection()

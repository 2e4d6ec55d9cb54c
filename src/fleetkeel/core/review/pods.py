"""Asks the gate about a plan as a whole: what it does to the pods of one cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from fleetkeel.core.model.cluster import Pod, Workload
from fleetkeel.core.model.group import Group, Instance
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.moves import cautions
from fleetkeel.core.moves.gate.placement import ABOUT_ROOM
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import in_an_apply
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.problems import Problem
from fleetkeel.core.review import departures
from fleetkeel.core.review.departures import Departure, Drainer
from fleetkeel.core.review.report import (
    PODS_NOT_CHECKED,
    ClusterOutcome,
    Finding,
    Instances,
    Kind,
    Outcome,
    Report,
    danger,
    judged,
    warning,
)
from fleetkeel.core.review.secrets import Secrets, listed

Check = Callable[[Move, Sequence[Instance]], Sequence[Problem]]
"""What the gate has against draining those instances. It may read their pods' controllers."""

_LET_US_DRAIN = "Let Fleetkeel drain the nodes."
_NEW_NODES = (
    "Nodes that do not exist yet are taken to be like those that they replace. Fleetkeel checks "
    "the first real one before it drains."
)


def assess(
    report: Report,
    groups: Mapping[str, Group],
    cluster: str,
    snapshot: Snapshot,
    check: Check,
    secrets: Secrets,
) -> Report:
    """The report, with what the cluster says of it. `groups` are by the ARN in the plan."""
    found = list(departures.of(report.outcomes, groups, snapshot))
    leaving = [each for each in found if each.going]
    has_new_group = any(map(_is_a_new_group, report.outcomes))
    findings = [
        *_room(found, snapshot, check, secrets, is_certain=not has_new_group),
        *(f for each in leaving for f in _of_the_drain(each, snapshot, check, secrets)),
        *_lost_with_their_nodes(leaving, snapshot),
    ]
    nodes = sum(each.id in (snapshot.nodes or ()) for d in leaving for each in d.going)
    outcome = ClusterOutcome(secrets.hide(cluster), nodes, _merged(findings))
    gaps = [each for each in report.not_checked if each != PODS_NOT_CHECKED]
    gaps += _not_checked(report, found, outcome.name)
    return replace(report, cluster=outcome, not_checked=tuple(gaps))


def _is_a_new_group(outcome: Outcome) -> bool:
    """Nothing shows what its nodes will be like. A successor is counted with its predecessor."""
    return not outcome.resource.before and not outcome.is_successor and outcome.size.after != 0


def _move(group: Group, snapshot: Snapshot) -> Move:
    entry = JournalEntry("blue", "destroy", step="empty")
    return Move(Side(group, entry), snapshot=snapshot, options=in_an_apply(Policy.of()))


def _room(
    found: Sequence[Departure], snapshot: Snapshot, check: Check, secrets: Secrets, is_certain: bool
) -> Iterator[Finding]:
    """Once every group has changed. One imaginary group holds all the nodes that are lost."""
    if not (shrinking := [each for each in found if each.unreplaced]):
        return
    lost = tuple(instance for each in shrinking for instance in each.unreplaced)
    everything = replace(shrinking[0].group, instances=lost)
    remedy = "" if is_certain else "The groups that this plan creates may have room for them."
    for problem in check(_move(everything, _with_gained_nodes(found, snapshot)), lost):
        if problem.summary in ABOUT_ROOM:
            finding = judged(is_certain, Kind.NO_ROOM, _quoted(problem, secrets), remedy)
            yield _about(finding, shrinking)


def _with_gained_nodes(found: Sequence[Departure], snapshot: Snapshot) -> Snapshot:
    """Each is an empty copy of a node that its group has now."""
    assert snapshot.cluster
    nodes = dict(snapshot.cluster.nodes)
    for each in found:
        samples = [instance for instance in each.group.staying if instance.id in nodes]
        for number in range(each.gained // samples[0].weight if samples else 0):
            name = f"{each.group.name}-{number}"
            sample = nodes[samples[number % len(samples)].id]
            nodes[name] = replace(sample, name=name, instance_id=name, cordoned=False)
    return replace(snapshot, cluster=replace(snapshot.cluster, nodes=nodes))


def _of_the_drain(
    departure: Departure, snapshot: Snapshot, check: Check, secrets: Secrets
) -> Iterator[Finding]:
    if departure.drainer is Drainer.NOBODY:
        return
    for problem in check(_move(departure.group, snapshot), departure.going):
        if problem.summary in ABOUT_ROOM:
            continue
        message = _quoted(problem, secrets)
        if problem.summary in cautions.OF_DOWNTIME:
            finding = warning(Kind.WORKLOAD_DOWN, message)
        elif not problem.warning or problem.summary in cautions.OF_ENDLESS_WAITS:
            finding = danger(Kind.DRAIN_BLOCKED, message)
        else:
            is_budget = problem.summary in cautions.OF_BUDGETS
            finding = warning(Kind.DRAIN_BLOCKED if is_budget else Kind.DRAIN_NOTICE, message)
        # Only Fleetkeel waits for work, and for pods that ask to stay.
        if departure.drainer is Drainer.FLEETKEEL or problem.summary in cautions.OF_BUDGETS:
            yield _about(finding, [departure])


def _lost_with_their_nodes(leaving: Sequence[Departure], snapshot: Snapshot) -> Iterator[Finding]:
    """For the groups that Fleetkeel does not drain. AWS chooses the nodes, so any may be chosen."""
    theirs = [each for each in leaving if each.drainer is not Drainer.FLEETKEEL]
    group_of = {
        node.name: each
        for each in theirs
        for node in _move(each.group, snapshot).nodes(each.group.staying)
    }
    pods = [p for each in theirs for p in _move(each.group, snapshot).pods_on(each.group.staying)]
    workloads = {pod.workload for pod in pods if pod.is_serving and not pod.finishes}
    if down := [
        each for each in sorted(workloads) if _can_lose_every_pod(each, snapshot, group_of)
    ]:
        message = f"These can lose every ready pod at once: {listed(list(map(str, down)))}."
        yield _about(danger(Kind.WORKLOAD_DOWN, message, _LET_US_DRAIN), theirs)
    undrained = (pod for pod in pods if group_of[pod.node].drainer is Drainer.NOBODY)
    if budgets := sorted({str(each) for pod in undrained for each in snapshot.budgets.of(pod)}):
        message = f"These budgets cannot hold, since nothing evicts their pods: {listed(budgets)}."
        yield _about(danger(Kind.WORKLOAD_DOWN, message, _LET_US_DRAIN), theirs)
    if working := sorted(str(pod) for pod in pods if snapshot.is_at_work(pod) and not pod.pending):
        message = f"These run to completion, and can be cut short: {listed(working)}."
        yield _about(danger(Kind.WORKLOAD_DOWN, message, _LET_US_DRAIN), theirs)


def _can_lose_every_pod(
    workload: Workload, snapshot: Snapshot, group_of: Mapping[str, Departure]
) -> bool:
    ready: list[Pod] = [pod for pod in snapshot.pods.of(workload).pods if pod.is_serving]
    if not all(pod.node in group_of for pod in ready):
        return False
    hosts: dict[str, set[str]] = defaultdict(set)
    for pod in ready:
        hosts[group_of[pod.node].group.arn].add(pod.node)

    def can_end(pod: Pod) -> bool:
        departure = group_of[pod.node]
        nodes = len(hosts[departure.group.arn])
        if departure.drainer is Drainer.ANOTHER:
            return nodes == 1 and not snapshot.budgets.of(pod)
        return nodes <= departure.most_at_once

    return all(map(can_end, ready))


def _quoted(problem: Problem, secrets: Secrets) -> str:
    """It has text from the cluster, such as a controller's message."""
    return f"{problem.summary}: {secrets.code(' '.join(problem.detail.split()))}"


def _about(finding: Finding, found: Sequence[Departure]) -> Finding:
    return replace(finding, resources=tuple(each.outcome.resource.address for each in found))


def _merged(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Each once, with all the groups that it is about, and the dangers first."""
    resources: dict[Finding, list[str]] = defaultdict(list)
    for finding in findings:
        resources[replace(finding, resources=())] += finding.resources
    merged = (replace(each, resources=tuple(named)) for each, named in resources.items())
    return tuple(sorted(merged, key=lambda each: each.severity))


def _not_checked(report: Report, found: Sequence[Departure], cluster: str) -> Iterator[str]:
    checked = {each.outcome.resource.before["arn"] for each in found}
    running = [each for each in report.outcomes if each.resource.before and each.size.now != 0]
    if elsewhere := [
        e.resource.address for e in running if e.resource.before["arn"] not in checked
    ]:
        yield f"The pods of {listed(elsewhere)}, which have no node in {listed([cluster])}."
    if unknown := [e.outcome.resource.address for e in found if e.outcome.size.after is None]:
        yield f"The plan does not show the new size of {listed(unknown)}, so it is taken to stay."
    if any(each.gained or each.outcome.instances is not Instances.KEPT for each in found):
        yield _NEW_NODES

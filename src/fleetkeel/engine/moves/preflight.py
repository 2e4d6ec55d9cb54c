"""Finds out what a shift would do, and every blocker, without writing."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from fleetkeel.aws import alarms, balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import journal, marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.journal import JournalEntry
from fleetkeel.core.moves import checks, openings, outline
from fleetkeel.core.moves.intent import Side
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import Options, Request
from fleetkeel.core.problems import Problem, Refusal, has_errors
from fleetkeel.core.wording import listed
from fleetkeel.engine import clusters, kinds, observe
from fleetkeel.engine.moves.observer import SHARED_SEARCH_SECONDS
from fleetkeel.kube.cluster import Cluster


@dataclass(frozen=True)
class Plan:
    request: Request
    blue: Group | None
    green: Group | None
    """A rollback does what it can when either group has been deleted."""
    move: JournalEntry | None
    """Blue's journal entry, as found or new; None if there is nothing to move."""
    cluster: Cluster | None = None
    warnings: tuple[Problem, ...] = ()

    @property
    def is_resuming(self) -> bool:
        begun = self.blue is not None and self.blue.is_moving
        return begun and self.move is not None and self.move.rolling_back == self.request.rollback

    @property
    def stranded(self) -> Group | None:
        """Green, if it still carries the marks of a move of which blue has no record."""
        entry = journal.read(self.green) if self.green and not self.move else None
        ours = entry and entry.role == "green" and entry.peer == self.request.blue
        return self.green if ours else None

    @property
    def steps(self) -> outline.Outline:
        """Those still to take."""
        if stranded := self.stranded:
            return {"finish": f"Undo the temporary changes to {stranded.name}"}
        if not self.move or not self.blue:
            return {}
        words = outline.rollback if self.request.rollback else outline.shift
        described = words(self.request, self.move, self.blue, self.green)
        return outline.remaining(described, self.move) if self.is_resuming else described


def make(aws: Region, request: Request) -> Plan:
    """Raises a Refusal with all the blockers."""
    request, blue, green = _find(aws, request)
    move, problems = opening(aws, request, blue, green)
    if move and blue and green and not move.names(green):
        green = None
    plan = Plan(request, blue, green, move)
    if not (move or problems or plan.stranded):
        return plan
    if move and blue:
        problems += group_problems(aws, request, move, blue, green)
    cluster = None
    try:
        if request.cluster is not None:
            cluster = clusters.connect(aws, request.cluster)
            problems += _cluster_problems(aws, cluster, plan)
    except Refusal as refusal:
        problems += refusal.problems
    if has_errors(problems):
        raise Refusal(*sorted(problems, key=lambda problem: not problem.warning))
    return Plan(request, blue, green, move, cluster, tuple(problems))


def _find(aws: Region, request: Request) -> tuple[Request, Group | None, Group | None]:
    """The request that it returns names Auto Scaling groups, as the journals do."""
    written = (name for name in (request.blue, request.green) if name is not None)
    names = [kinds.group_name(aws, name) for name in written]
    if len(set(names)) < len(names):
        detail = f'Blue and green are both "{request.blue}". Name the old group, then the new.'
        raise Refusal(Problem("Same group twice", detail))
    found = _living(aws, names)
    peers = {entry.peer for entry in map(journal.read, found.values()) if entry}
    excused = peers if request.rollback else set()
    names = [kinds.as_recorded(name, excused) for name in names]
    if missing := [name for name in names if name not in found and name not in excused]:
        raise observe.unknown(aws, missing, names, peers)
    request = replace(request, blue=names[0], green=names[1] if names[1:] else None)
    blue, green = found.get(request.blue), found.get(request.green or "")
    if request.green is None and peers - {""}:
        green = next(iter(_living(aws, peers).values()), None)
    return request, blue, green


def find_all(aws: Region, written: Iterable[str]) -> list[Group]:
    names = list(dict.fromkeys(kinds.group_name(aws, name) for name in written))
    found = _living(aws, names)
    if missing := [name for name in names if name not in found]:
        raise observe.unknown(aws, missing, names)
    return [found[name] for name in names]


def _living(aws: Region, names: Iterable[str]) -> dict[str, Group]:
    return {name: each for name, each in observe.existing(aws, names).items() if not each.deleting}


def group_problems(
    aws: Region, request: Request, move: JournalEntry, blue: Group, green: Group | None
) -> Iterator[Problem]:
    yield from checks.needs_its_cluster(move, request.cluster)
    if (
        request.options.until_canary
        and move.rolling_back == request.rollback
        and move.has_reached("grow")
    ):
        yield Problem("Move is past its canary", "Drop --until to go on with it, or roll it back.")
    yield from unknown_alarms(aws, request.options.alarms)
    yield from room_for_journal(aws, blue, green, request.options)
    for group in filter(None, (blue, green)):
        yield from checks.against_moving(group, reads.active_refresh(aws, group.name))
        yield from kinds.controls(aws, group).obstacles(group)
    if green:
        yield from checks.room_for_journal(green, blue, "green")
        yield from () if request.rollback else checks.against_shifting(blue, green, move)


def _cluster_problems(aws: Region, cluster: Cluster, plan: Plan) -> list[Problem]:
    blue, consent = plan.blue, plan.request.options.consent
    if (denied := clusters.missing_permissions(cluster, consent)) or not blue or not plan.move:
        return denied
    snapshot = clusters.survey(aws, cluster)
    nodes = snapshot.nodes or {}
    # Once a move has begun either group may be the one with the nodes.
    groups = [blue, plan.green] if plan.green and plan.move.kubernetes else [blue]
    running = [group for group in groups if group.ready_capacity]
    if running and not any(group.has_any_of(nodes) for group in running):
        return [
            checks.wrong_cluster(cluster.name, running[0], "A plain fleet needs --no-kubernetes.")
        ]
    if plan.request.rollback:
        return []
    green = Side(plan.green, JournalEntry("green")) if plan.green else None
    move = Move(Side(blue, plan.move), green, options=plan.request.options)
    return clusters.check(cluster, move, snapshot)


def room_for_journal(
    aws: Region, blue: Group, green: Group | None, options: Options
) -> list[Problem]:
    """The journal counts the targets of every target group that the instances are in."""
    found = (
        balancers.external_target_groups(aws, blue, max_age=SHARED_SEARCH_SECONDS)
        if blue.instances
        else {}
    )
    external = [
        arn
        for arn, targets in found.items()
        if blue.has_any_of(targets) and arn not in blue.attachments
    ]
    return checks.room_for_journal(blue, green, "blue", external, options)


def unknown_alarms(aws: Region, names: Collection[str]) -> list[Problem]:
    missing = set(names) - alarms.states(aws, names).keys()
    detail = f"{aws.name} has no CloudWatch alarm called {listed(missing)}. Check the name."
    return [Problem("Unknown alarm", detail)] if missing else []


def opening(
    aws: Region, request: Request, blue: Group | None, green: Group | None
) -> tuple[JournalEntry | None, list[Problem]]:
    move, problems = openings.shift(request, blue, green)
    if move and blue and green and green.desired and not journal.read(blue):
        retired = aws.groups.tagged(marks.RETIRED, green.name, instances=False)
        move = openings.adding_up(move, green, retired)
    return move, problems

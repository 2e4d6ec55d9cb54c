"""AWS's part of a snapshot, besides the groups, in as few calls as it can be read with."""

import math
from collections.abc import Callable
from dataclasses import replace

from fleetkeel.aws import alarms, balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks, templates
from fleetkeel.core.model.group import FailedLaunch, capacity
from fleetkeel.core.model.journal import Step, digest
from fleetkeel.core.moves import in_place
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.growth import GIVE_WAY_SECONDS
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.snapshot import Snapshot
from fleetkeel.core.problems import Problem
from fleetkeel.core.rules.readiness import TargetHealth
from fleetkeel.core.rules.recovery import HEALTH_SECONDS
from fleetkeel.engine import images, observe
from fleetkeel.engine.moves.pod_target_reader import PodTargetReader

# Finding external target groups costs a call for each one in the VPC.
SEARCH_SECONDS = 300
# Moves that need a new search at about the same time share one.
SHARED_SEARCH_SECONDS = 3
# A launch that has not shown after this long may have failed.
FAILURES_SECONDS = 10


class Observer:
    def __init__(
        self,
        aws: Region,
        beat: Callable[[], None] = lambda: None,
        search_age: float = SHARED_SEARCH_SECONDS,
    ) -> None:
        """It accepts another's search for target groups that is up to `search_age` old."""
        self._aws, self._beat, self._search_age = aws, beat, search_age
        self._pod_targets = PodTargetReader(aws, beat)
        self._images: dict[str, str] = {}
        self._since = 0.0
        self._external: list[str] = []
        self._searched_at = -math.inf
        self._failures: list[FailedLaunch] = []
        self._failures_due = math.inf
        self._deleted: set[str] | None = None
        self._template: object = None
        self._all_old: set[str] | None = None
        self._ready_at: dict[str, float] | None = None
        self._healthy_since: dict[tuple[str, str], float] = {}
        self._draining_step: Step | None = None
        self._young: set[tuple[str, bool]] = set()

    def look(self, move: Move, step: Step) -> Snapshot:
        """`move` has the groups as they are now, and the cluster as it was last seen."""
        self._since = self._since or move.blue.group.seen_at
        pod_targets = self._pod_targets.read(move) if move.journal.kubernetes else {}
        seen = Snapshot(
            self._aws.clock.now(), cluster=move.snapshot.cluster, pod_targets=pod_targets
        )
        is_ending = step in ("finish", "done")
        if move.journal.kind == "roll" and not is_ending:
            seen = replace(seen, outdated=self.outdated(move), warming=self._warming(move))
        if not is_ending:
            seen = replace(seen, former_attachments=self._former_attachments(move))
        if step == "open":
            return seen
        move = replace(move, snapshot=seen)
        group = (move.destination or move.source).group
        is_watched = group.ready_capacity and (
            move.destination or move.intent.is_cut or seen.cluster
        )
        firing = alarms.states(self._aws, () if is_ending else move.options.alarms).items()
        seen = replace(
            seen,
            external_health=self._external_health(move, step),
            health=balancers.target_health(self._aws, group.attachments, self._beat)
            if is_watched
            else {},
            failures=() if is_ending else self._failed_launches(move, step),
            alarms=[name for name, state in firing if state == "ALARM"],
        )
        return replace(seen, healthy_since=self._note_healthy(seen.all_health))

    def _note_healthy(self, health: TargetHealth) -> dict[tuple[str, str], float]:
        now, known = self._aws.clock.now(), self._healthy_since
        self._healthy_since = {
            (arn, each): known.get((arn, each), now)
            for arn, states in health.items()
            for each, state in states.items()
            if state == "healthy"
        }
        return self._healthy_since

    def _failed_launches(self, move: Move, step: Step) -> list[FailedLaunch]:
        side, now = move.destination, move.snapshot.now
        if not side or capacity(side.group.staying) >= max(side.group.desired, side.entry.asked):
            self._failures, self._failures_due = [], math.inf
        elif now >= self._failures_due or (step == "canary" and not move.new):
            since = max(self._since, side.group.seen_at - GIVE_WAY_SECONDS)
            self._failures = reads.failed_launches(self._aws, side.name, since)
            self._failures_due = now + FAILURES_SECONDS
        else:
            self._failures_due = min(self._failures_due, now + FAILURES_SECONDS)
        return self._failures

    def outdated(self, move: Move) -> frozenset[str]:
        group, journal = move.blue.group, move.journal
        aliases = observe.aliases(self._aws, group)
        wanted = images.behind_parameters(self._aws, group, aliases)
        configuration = group.arguments.get("launch_configuration")
        template = (templates.wanted(group, aliases), configuration, wanted)
        if self._template not in (None, template):
            self._template = None
            detail = (
                f'What "{group.name}" launches was edited during the roll, so the canary says '
                "nothing about it. Run this again to roll to the new version."
            )
            raise Paused(Problem("Launch template changed", detail))
        self._template = template
        if self._all_old is None:
            newer = (
                reads.launched_since(self._aws, group.name, journal.since)
                if journal.since
                else None
            )
            self._all_old = set() if newer is None else {e.id for e in group.instances} - newer
        on_old_images = images.on_another(self._aws, group, wanted, self._images)
        also = self._all_old | on_old_images | (move.memory.also_replace or set())
        return frozenset(
            e.id for e in in_place.to_replace(group, aliases, also, move.goal, move.options)
        )

    def _warming(self, move: Move) -> frozenset[str]:
        now, ready = self._aws.clock.now(), [e.id for e in move.blue.group.instances if e.is_ready]
        first_seen = -math.inf if self._ready_at is None else now
        known = self._ready_at = {e: (self._ready_at or {}).get(e, first_seen) for e in ready}
        return frozenset(each for each in ready if now < known[each] + move.options.warmup_seconds)

    def _former_attachments(self, move: Move) -> set[str]:
        """Blue may also still list one that someone has detached."""
        deleted, blue = self._deleted_attachments(move), move.blue.group
        if not move.green or move.journal.kind != "shift" or move.journal.rolling_back:
            return deleted
        unshared = blue.attachments.keys() - move.green.group.attachments.keys() - deleted
        states = reads.attachment_states(self._aws, blue.name) if unshared else {}
        return deleted | {each for each in unshared if states.get(each) in reads.DETACHED}

    def _deleted_attachments(self, move: Move) -> set[str]:
        """A group goes on listing a target group that has been deleted."""
        if self._deleted is None:
            blue, green = move.blue.group, move.green.group if move.green else None
            is_shared = green is not None and blue.attachments.keys() <= green.attachments.keys()
            is_sharing = green and not is_shared and move.journal.kind == "shift"
            existing = (
                balancers.existing_attachments(self._aws, blue, self._beat)
                if is_sharing
                else blue.attachments
            )
            self._deleted = blue.attachments.keys() - existing.keys()
        return self._deleted

    def _may_have_been_registered(self, move: Move, step: Step) -> bool:
        """Since the last search: as a drain begins, and until a young node of it is excluded."""
        if step not in ("empty", "trim"):
            return False
        since_search = move.snapshot.now - self._searched_at
        long_ago = move.snapshot.cluster_time - since_search - HEALTH_SECONDS
        young = {
            (node.name, marks.EXCLUDED in node.labels)
            for node in move.nodes(move.batch)
            if node.ready_since > long_ago
        }
        is_news = step != self._draining_step or not young <= self._young
        self._draining_step, self._young = step, young
        return is_news

    def _external_health(self, move: Move, step: Step) -> TargetHealth:
        now, source = move.snapshot.now, move.source.group
        if self._may_have_been_registered(move, step) or now >= self._searched_at + SEARCH_SECONDS:
            found = balancers.external_target_groups(
                self._aws, source, self._beat, max_age=self._search_age
            )
            self._searched_at, old = now, {each.id for each in move.old}
            self._external = [
                arn
                for arn, registered in found.items()
                if arn in self._external or old & registered or digest(arn) in move.journal.targets
            ]
        attached = {*source.attachments, *_shared(move)}
        external = dict.fromkeys((arn for arn in self._external if arn not in attached), "elbv2")
        return balancers.target_health(self._aws, external, self._beat)


def _shared(move: Move) -> list[str]:
    """The journal counts the targets of these too, and a rollback detaches them from its source."""
    return [each for each in move.blue.group.attachments if digest(each) in move.journal.attached]

"""Reads what a decision needs besides the groups, in as few calls as it can."""

import math
from collections.abc import Callable
from dataclasses import replace

from fleetkeel.aws import alarms, balancers
from fleetkeel.aws.autoscaling import reads
from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model import marks, templates
from fleetkeel.core.model.journal import Step
from fleetkeel.core.moves import in_place, workloads
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.move import Move, Seen
from fleetkeel.core.moves.traffic import HEALTH_SECONDS
from fleetkeel.core.problems import Problem, warning
from fleetkeel.core.rules import recovery
from fleetkeel.core.rules.readiness import TargetHealth
from fleetkeel.engine import observe
from fleetkeel.engine.moves.pod_cache import PodCache
from fleetkeel.kube.cluster import Cluster

# Finding external target groups costs a call for each one in the region.
SEARCH_SECONDS = 300
# A controller gets this long to recreate a pod before we spend a call on asking it.
ASK_OWNER_SECONDS = 3


class Observer:
    def __init__(self, aws: Region, warn: Callable[[Problem], None]) -> None:
        self._aws, self._warn = aws, warn
        self.cluster: Cluster | None = None
        self.pod_cache: PodCache | None = None
        self._since = 0.0
        self._external: list[str] = []
        self._search_at = 0.0
        self._searched_at = 0.0
        """By the cluster's clock."""
        self._deleted: set[str] | None = None
        self._template: object = None
        self._all_old: set[str] | None = None
        self._ready_at: dict[str, float] | None = None
        self._draining_step: Step | None = None
        self._young: set[tuple[str, bool]] = set()

    def use(self, cluster: Cluster | None) -> None:
        self.cluster = cluster
        self.pod_cache = PodCache(cluster, self._aws.clock, self._warn) if cluster else None

    def look(self, move: Move, step: Step) -> Seen:
        self._since = self._since or move.blue.group.seen_at
        seen = Seen(self._aws.clock.now(), nodes=self.cluster.nodes() if self.cluster else None)
        if step in ("finish", "done"):
            return seen
        if move.journal.kind == "roll":
            seen = replace(seen, outdated=self.outdated(move), warming=self._warming(move))
        seen = replace(seen, former_attachments=self._former_attachments(move))
        if step == "open":
            return seen
        move = replace(move, seen=seen)
        if step in ("empty", "trim") and self._may_have_been_registered(move, step):
            self._search_at = self._search_at if self._search_at == math.inf else 0.0
        group = (move.destination or move.source).group
        has_remainder = move.destination or move.journal.is_in_place
        is_watched = group.ready_capacity and (has_remainder or self.cluster)
        is_launching = step == "canary" and not move.new
        firing = alarms.states(self._aws, move.options.alarms).items()
        seen = replace(
            seen,
            health=balancers.target_health(self._aws, group.attachments) if is_watched else {},
            external_health=self._external_health(move),
            failures=reads.failed_launches(self._aws, group.name, self._since)
            if is_launching
            else (),
            alarms=[name for name, state in firing if state == "ALARM"],
        )
        return self.with_pods(replace(move, seen=seen))

    def with_pods(self, move: Move, *, list_all: bool = False) -> Seen:
        cluster, cache, now = self.cluster, self.pod_cache, self._aws.clock.now()
        if not cluster or not cache:
            return move.seen
        nodes, busy_at = move.nodes(move.batch), move.memory.busy_at
        move.memory.ended_with_node |= workloads.on_dead_nodes(move)
        baselines = {**move.memory.ended_with_node, **recovery.recorded_on(nodes)}
        if list_all:
            cache.list_all()
        elif (known := cache.pods()) and not known.is_current:
            cache.refresh(nodes, baselines, move.memory.ended_with_node)
        seen = replace(
            move.seen, pods=cache.pods(just_listed=list_all), cluster_time=cluster.api.now
        )
        move, missing = replace(move, seen=seen), []
        going = {node.name for node in (*nodes, *move.nodes(move.source.group.leaving))}
        for workload, before in baselines.items():
            pods = move.pods_of(workload)
            if workload not in busy_at or any(p.is_stopping and p.node in going for p in pods):
                busy_at[workload] = now
            is_short = sum(not pod.is_stopping for pod in pods) < before.replicas
            missing += (
                [workload] if is_short and now >= busy_at[workload] + ASK_OWNER_SECONDS else []
            )
        is_evicting = list_all or any(not pod.is_stopping for pod in move.pods_on(move.batch))
        budgets = cluster.budgets() if is_evicting else seen.budgets
        return replace(seen, budgets=budgets, replicas=cache.replicas(missing))

    def outdated(self, move: Move) -> frozenset[str]:
        group, journal = move.blue.group, move.journal
        aliases = observe.aliases(self._aws, group)
        template = (templates.wanted(group, aliases), group.arguments.get("launch_configuration"))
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
        also = self._all_old | (move.memory.also_replace or set())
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
        if not move.green or move.journal.kind != "shift" or move.journal.back:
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
                balancers.existing_attachments(self._aws, blue) if is_sharing else blue.attachments
            )
            self._deleted = blue.attachments.keys() - existing.keys()
        return self._deleted

    def _may_have_been_registered(self, move: Move, step: Step) -> bool:
        """Since the last search: as a drain begins, and until a young node of it is excluded."""
        long_ago = self._searched_at - HEALTH_SECONDS
        young = {
            (node.name, marks.EXCLUDED in node.labels)
            for node in move.nodes(move.batch)
            if node.ready_since > long_ago
        }
        is_news = step != self._draining_step or not young <= self._young
        self._draining_step, self._young = step, young
        return is_news

    def _external_health(self, move: Move) -> TargetHealth:
        now, source, candidates = self._aws.clock.now(), move.source.group, self._external
        if now >= self._search_at:
            candidates = self._all_target_groups()
            self._searched_at = self.cluster.api.now if self.cluster else 0.0
        candidates = [arn for arn in candidates if arn not in source.attachments]
        health = balancers.target_health(self._aws, dict.fromkeys(candidates, "elbv2"))
        old = {each.id for each in move.old}
        self._external = [
            arn for arn in health if arn in self._external or old & health[arn].keys()
        ]
        self._search_at = max(self._search_at, now + SEARCH_SECONDS * (now >= self._search_at))
        return {arn: health[arn] for arn in self._external}

    def _all_target_groups(self) -> list[str]:
        try:
            return balancers.instance_target_groups(self._aws)
        except errors.AWS_ERRORS as error:
            if not errors.is_denied(error):
                raise
        self._search_at = math.inf
        detail = (
            "Without elasticloadbalancing:DescribeTargetGroups, Fleetkeel cannot look for target "
            "groups that have the old instances without being attached to their group."
        )
        self._warn(warning("A check was skipped", detail))
        return []

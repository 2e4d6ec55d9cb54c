"""Performs a move's actions. It disrupts nothing without a permit, claimed first in the Lease."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import NodePatch
from fleetkeel.core.model.group import Instance, capacity
from fleetkeel.core.moves import actions, acts, claiming, journal_copies, node_changes
from fleetkeel.core.moves.actions import Action, Permit
from fleetkeel.core.moves.move import Memory, Move, Moved
from fleetkeel.core.problems import Problem
from fleetkeel.engine.moves import cluster_writer, group_writer
from fleetkeel.engine.moves.cluster_reader import read_claims
from fleetkeel.engine.moves.custody import Custody
from fleetkeel.engine.moves.events import Changed, Report
from fleetkeel.kube.cluster import Cluster


class Superseded(Exception):
    """What was decided no longer holds. Look again."""


class Performer:
    """For one decision."""

    def __init__(
        self,
        aws: Region,
        cluster: Cluster | None,
        custody: Custody,
        move: Move,
        report: Report,
    ) -> None:
        self._aws, self._cluster, self._custody, self._report = aws, cluster, custody, report
        self.move = move
        self.has_written = False
        """Whether the snapshot is now out of date."""

    def perform(self, action: Action) -> None:
        custody, memory = self._custody, self.move.memory
        if isinstance(action, actions.OnGroup):
            custody.require_settled([action.group])
        match action:
            case Permit():
                self._use(action)
            case actions.Act():
                raise AssertionError(f"{type(action).__name__} has not passed the gate")
            case Problem():
                self._report(action)
            case actions.Record(name, entry):
                custody.record(name, entry)
            case actions.Close(name, retire=True):
                custody.retire(name)
            case actions.Close(name):
                custody.unmark(name, action.also_delete)
            case actions.StartTimer(name):
                memory.timers[name] = self._aws.clock.now()
            case actions.AlsoReplace(instance_ids):
                memory.also_replace, self.has_written = instance_ids, True
            case actions.OnGroup():
                self._write_group(action)
            case actions.WriteClaims(claims):
                self._claim(claims)
            case actions.PatchNodes(patches):
                self._patch(patches)
            case actions.Readopt() if self._cluster:
                self.has_written = True
                cluster_writer.readopt(self._cluster, action, self.move)
            case actions.AddPlaceholders(owner, pods) if self._cluster:
                custody.save()
                self._cluster.each(partial(self._cluster.add_placeholder, owner=owner), pods)
            case actions.RemovePlaceholders() if self._cluster:
                self.has_written = True
                cluster_writer.remove_placeholders(self._cluster, action, memory)
            case actions.PostEvents() if self._cluster:
                cluster_writer.post_events(self._cluster, action)

    def _use(self, permit: Permit) -> None:
        move, act = self.move, permit.acts[0]
        self._custody.save()
        self._claim(self._with_the_journal(claiming.for_permit(move, permit)))
        match act:
            case acts.Reserve(going, batch):
                _begin_batch(move.memory, going, batch)
            case actions.OnGroup():
                if isinstance(act, acts.Terminate):
                    _remember_batch(move)
                self._write_group(act, permit.expires_at)
            case acts.Exclude():
                self._check(permit.expires_at)
                excluded = (each for each in permit.acts if isinstance(each, acts.Exclude))
                exclude = node_changes.exclude_from_load_balancers
                self._patch([each.also + exclude(each.node) for each in excluded])
            case acts.Disown() if self._cluster:
                self.has_written = True
                cluster_writer.disown(self._cluster, permit, self.move, self._aws.clock)
            case acts.Evict() | acts.Dismiss() | acts.Recall() if self._cluster:
                self.has_written = True
                cluster_writer.evict(
                    self._cluster, permit, self.move, self._aws.clock, self._report
                )

    def _check(self, expires_at: float) -> None:
        if self._aws.clock.now() >= expires_at:
            raise Superseded

    def _write_group(self, action: actions.OnGroup, expires_at: float = math.inf) -> None:
        custody, name = self._custody, action.group
        custody.require_settled([name])
        self._save_journal()
        custody.leases.before_write(name)
        self._check(expires_at)
        group, controls = custody.sides[name].group, custody.controls[name]
        with custody.expecting(action):
            done = group_writer.write(
                self._aws, group, controls, action, self.move.memory, expires_at
            )
        self.has_written = True
        self._report(Changed(name, done))

    def _save_journal(self) -> None:
        """Before each change, in the groups' tags and in its copy."""
        self._custody.save()
        self._claim(self._with_the_journal(self.move.snapshot.claims))

    def _with_the_journal(self, claims: Claims) -> Claims:
        if not self._cluster:
            return claims
        sides = list(self._custody.sides.values())
        return journal_copies.saved(claims, sides, self.move.snapshot.cluster_time)

    def _claim(self, claims: Claims) -> None:
        if not self._cluster or claims == self.move.snapshot.claims:
            return
        # A debt must never be left by a move that no journal shows.
        self._custody.save()
        if not cluster_writer.write_claims(self._cluster, claims):
            raise Superseded
        snapshot = replace(self.move.snapshot, claims=read_claims(self._cluster))
        self.move = replace(self.move, snapshot=snapshot)

    def _patch(self, patches: Sequence[NodePatch]) -> None:
        if self._cluster:
            self._save_journal()
            self.has_written = True
            if not cluster_writer.patch(self._cluster, patches):
                raise Superseded


def _begin_batch(memory: Memory, going: Sequence[Instance], batch: Sequence[Instance]) -> None:
    memory.most_left = max(memory.most_left, capacity(going))
    instance_ids = frozenset(each.id for each in batch)
    if not instance_ids & memory.batch:
        memory.first_pods = {}
    memory.batch = instance_ids


def _remember_batch(move: Move) -> None:
    """Its nodes are about to go, and with them the baselines that they carry."""
    moved = move.memory.moved
    for workload in move.batch_workloads:
        first = moved.get(workload, Moved(move.owed[workload].baseline)).baseline
        serving = frozenset(pod.uid for pod in move.pods_of(workload) if pod.is_serving)
        moved[workload] = Moved(first, serving)

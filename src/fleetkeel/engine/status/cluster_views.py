"""Finds and reads the cluster of each group that `status` shows."""

from collections.abc import Mapping
from dataclasses import dataclass

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.claims import Claims
from fleetkeel.core.model.cluster import Node
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.engine import cluster_choice, clusters
from fleetkeel.engine.moves.cluster_reader import read_claims
from fleetkeel.kube.cluster import Cluster


@dataclass(frozen=True)
class View:
    cluster: Cluster
    nodes: Mapping[str, Node]
    claims: Claims


class Views:
    """For one survey. A cluster that the user has named must be readable; others need not be."""

    def __init__(self, aws: Region, named: str | None) -> None:
        self._aws = aws
        self.named = None if named is None else self._read(named)
        self.problems: list[Problem] = []
        self._found: dict[tuple[str, ...], View | None] = {}

    def of(self, group: Group, *, is_draining: bool) -> View | None:
        names = tuple(cluster_choice.named_by([group]))
        if self.named or not (names or is_draining):
            return self.named
        if names not in self._found:
            self._found[names] = self._find(group)
        return self._found[names]

    def _find(self, group: Group) -> View | None:
        where = cluster_choice.choose(self._aws, [group], to_read=True)
        try:
            view = self._read(where)
        except Refusal as refusal:
            reason = refusal.problems[0].detail
        else:
            if where or group.has_any_of(view.nodes) or not group.ready_capacity:
                return view
            reason = "The current context has none of its nodes. Name its cluster with --cluster."
        self.problems.append(warning(f"The cluster of {group.label} was not read", reason))
        return None

    def _read(self, where: str) -> View:
        with errors.explained():
            cluster = clusters.connect(self._aws, where)
            nodes = cluster.nodes()
        try:
            return View(cluster, nodes, read_claims(cluster))
        except Refusal:  # A role that may only list nodes is enough for a group that is at rest.
            return View(cluster, nodes, Claims())

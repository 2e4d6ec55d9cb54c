"""The groups and the cluster that a command was aimed at."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.cli.move_options import Invocation
from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import journal_copies
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.wording import listed
from fleetkeel.engine import cluster_choice, clusters, kinds, observe
from fleetkeel.engine.moves import roll, wiped_journals
from fleetkeel.engine.moves.cluster_reader import read_claims
from fleetkeel.engine.moves.wiped_journals import Wiped


class Scope:
    """It raises nothing about a wrong name or cluster: the move's own checks explain those."""

    def __init__(self, aws: Region, invocation: Invocation) -> None:
        self.aws, self._invocation = aws, invocation

    @cached_property
    def _groups(self) -> list[Group]:
        names = [kinds.group_name(self.aws, name) for name in self._invocation.names]
        tagged = roll.with_tags(self.aws, tags) if (tags := self._invocation.tags) else []
        return [*observe.existing(self.aws, names).values(), *tagged]

    @cached_property
    def cluster(self) -> str | None:
        """As a request takes it."""
        if self._invocation.no_kubernetes:
            return None
        return self._invocation.cluster or cluster_choice.choose(self.aws, self._groups)

    def wiped_journals(self) -> tuple[list[Wiped], list[Problem]]:
        """With a warning for each cluster that may have had more, if no group was named."""
        if self._invocation.names or self._invocation.tags:
            is_due = (
                any(map(journal_copies.may_be_wiped, self._groups)) and self.cluster is not None
            )
            return (self._wiped(self._groups, self.cluster or "")[0] if is_due else []), []
        found, unread = [], []
        for names, groups in self._by_cluster().items():
            where = self._invocation.cluster or cluster_choice.choose(
                self.aws, groups, to_read=True
            )
            wiped, problem = self._wiped(groups, where)
            found += wiped
            if problem and (names or where):
                detail = f"A move of {listed([g.label for g in groups])} may have lost its journal."
                unread.append(warning("The cluster was not checked", f"{detail} {problem.detail}"))
        return list({each.group.name: each for each in found}.values()), unread

    def _by_cluster(self) -> dict[tuple[str, ...], list[Group]]:
        """The region's groups that show no move, by the clusters that their tags name."""
        found: dict[tuple[str, ...], list[Group]] = defaultdict(list)
        for group in filter(journal_copies.may_be_wiped, self.aws.groups.all()):
            names = () if self._invocation.cluster else cluster_choice.named_by([group])
            found[tuple(names)].append(group)
        return found

    def _wiped(self, groups: Sequence[Group], where: str) -> tuple[list[Wiped], Problem | None]:
        try:
            with errors.explained():
                claims = read_claims(clusters.connect(self.aws, where))
                return wiped_journals.find(self.aws, groups, claims), None
        except Refusal as refusal:
            return [], refusal.problems[0]

"""The groups and the cluster that a command was aimed at."""

from contextlib import suppress
from functools import cached_property

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.cli.move_options import Invocation
from fleetkeel.core.model.group import Group
from fleetkeel.core.moves import journal_copies
from fleetkeel.core.problems import Refusal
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

    def wiped_journals(self) -> list[Wiped]:
        if any(map(journal_copies.may_be_wiped, self._groups)) and self.cluster is not None:
            with suppress(Refusal), errors.explained():
                claims = read_claims(clusters.connect(self.aws, self.cluster))
                return wiped_journals.find(self.aws, self._groups, claims)
        return []

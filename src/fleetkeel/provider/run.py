"""What one process remembers. Terraform starts one for a plan, and another for its apply."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from fleetkeel.core.model.declaration import Record
    from fleetkeel.core.model.group import Group
    from fleetkeel.core.plan.reductions import Planned
    from fleetkeel.core.plan.replacement import NewGroup
    from fleetkeel.core.problems import Problem


@dataclass(frozen=True)
class Applied:
    name: str
    region: str
    record: Record
    is_new: bool


@dataclass
class Run:
    applied: dict[str, Applied] = field(default_factory=dict)
    """By name: the groups that have been created or updated, successfully or not."""
    creating: set[str] = field(default_factory=set)
    """Names of the groups whose create this process has begun."""
    planned_destroys: set[str] = field(default_factory=set)
    """Names. In an apply these are the deposed groups: Terraform plans no other destroy again."""
    vacated: list[tuple[NewGroup, Group]] = field(default_factory=list)
    """The groups that were destroyed first, each after what is to replace it."""
    paired: set[str] = field(default_factory=set)
    """Names of the new groups that a destroy has taken for its group's replacement."""
    claimed: set[str] = field(default_factory=set)
    """ARNs of the unfinished groups that a create has tried to take over."""
    pairing: threading.Lock = field(default_factory=threading.Lock)
    """Guards those three."""
    in_state: set[str] = field(default_factory=set)
    """ARNs of the groups that have been refreshed, which are therefore no orphans."""
    edits: dict[str, frozenset[str]] = field(default_factory=dict)
    """By ARN. Of a replacement's two Plan calls, only the first has ignore_changes applied."""
    checked: dict[str, list[Problem]] = field(default_factory=dict)
    """By ARN, so that those two calls read the cluster once."""
    succeeded: set[str] = field(default_factory=set)
    """ARNs of the members of lineages for which this plan creates a successor."""
    warned: set[Problem] = field(default_factory=set)
    """The warnings that several groups would give, and that one has given."""
    warning: threading.Lock = field(default_factory=threading.Lock)
    going: Planned = field(default_factory=dict)
    """The cuts and destroys that take nodes out of their clusters."""
    unfinished: dict[str, list[Group]] = field(default_factory=dict)
    """By region: the groups whose create has not succeeded."""
    node_groups_going: dict[tuple[str, str], str] = field(default_factory=dict)
    """By region and cluster: a running node group whose size resource is destroyed."""
    node_groups_coming: set[tuple[str, str]] = field(default_factory=set)
    """The regions and clusters that get a new node group, at an address of its own."""

    def once(self, problems: Iterable[Problem]) -> list[Problem]:
        """Leaves out the warnings that another group has given, as about a shared cluster."""
        with self.warning:
            fresh = [each for each in dict.fromkeys(problems) if each not in self.warned]
            self.warned.update(each for each in fresh if each.warning)
        return fresh

"""The three things that every decision compares: declared, last declared, and live."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from fleetkeel.core.model import journal, marks, templates
from fleetkeel.core.model.declaration import Declaration, Record
from fleetkeel.core.model.group import Group, Refresh
from fleetkeel.core.schema.group import ARGUMENTS, ATTACHMENTS, SIZES
from fleetkeel.core.schema.shapes import same

IMAGE = "image"
_HELD_BY_SHIFT = frozenset((*SIZES, *ATTACHMENTS, "suspended_processes"))
_HELD_BY_HANDOVER = _HELD_BY_SHIFT.difference(ATTACHMENTS)


@dataclass(frozen=True)
class Observation:
    group: Group
    refresh: Refresh | None = None
    """The refresh that the record names."""
    template_versions: Mapping[str, str] = field(default_factory=dict)
    """What each alias stands for now, keyed like "lt-0abc $Latest".

    For a group that is rolled, also each image behind a parameter, keyed like "lt-0abc 3 image".
    """

    @property
    def expected(self) -> Group:
        """The group as it will be if the running refresh succeeds."""
        if self.refresh and self.refresh.is_active and self.refresh.launch:
            launch = templates.fully_named(self.refresh.launch, self.group.arguments)
            return replace(self.group, arguments={**self.group.arguments, **launch})
        return self.group


@dataclass(frozen=True)
class Situation:
    wanted: Declaration
    last: Record
    seen: Observation
    masked: frozenset[str] = frozenset()
    """Arguments whose configured value Terraform's own ignore_changes is hiding."""
    scope: frozenset[str] | None = None
    """At apply: what the plan showed changing. Drift in anything else waits for the next plan."""
    held_at_plan: frozenset[str] = frozenset()
    """At apply: what a shift kept out of the plan, and so must not be taken as applied."""
    removals: Mapping[str, Collection[str]] | None = None
    """At apply: the entries that the plan removed, by collection."""

    @cached_property
    def own_move(self) -> journal.JournalEntry | None:
        """The unfinished roll or scale-in that this resource carries on, rather than defers to."""
        return journal.of_an_apply(self.seen.group) if self.wanted.policy.drain else None

    @cached_property
    def live(self) -> Group:
        return journal.undone(self.seen.expected) if self.own_move else self.seen.expected

    @property
    def held(self) -> frozenset[str]:
        """Arguments that a shift has in hand."""
        if self.live.is_moving and not self.own_move:
            # A successor must get its new attachments before the old group's targets go.
            return _HELD_BY_HANDOVER if journal.is_taking_over(self.live) else _HELD_BY_SHIFT
        return self.held_at_plan | frozenset(SIZES if self.live.is_retired else ())

    @property
    def defers_to_shift(self) -> bool:
        """Also once it has ended, for a plan made during it: that promised to start no refresh."""
        return self.held >= _HELD_BY_HANDOVER

    def is_frozen(self, name: str) -> bool:
        """Whether the argument is neither sent nor taken as declared. Tags are frozen by key."""
        ignored = name in self.wanted.policy.ignore_changes and name != "tag"
        # Ignored arguments are used at creation, even if that takes a second apply.
        is_owed = marks.STARTING in self.live.tags and self.last.declared.get(name) is None
        # A roll keeps the warm pool empty until it ends.
        is_held = name in self.held or (name == "warm_pool" and self.defers_to_shift)
        return (ignored and not is_owed) or name in self.masked or is_held

    def is_entry_frozen(self, collection: str, key: str) -> bool:
        if self.is_frozen(collection):
            return True
        if collection != "tag" or key.startswith(marks.PREFIX):
            return False
        return (
            not self.wanted.policy.ignore_changes.isdisjoint(("tag", f"tag:{key}"))
            or self.wanted.defaults.ignores_tag(key)
            or (bool(self.held) and key.startswith(marks.AUTOSCALER_PREFIX))
        )

    def is_in_scope(self, name: str) -> bool:
        return self.scope is None or name in self.scope

    def was_edited(self, name: str) -> bool:
        return not same(ARGUMENTS[name], self.wanted.arguments[name], self.last.declared.get(name))

    def is_due(self, name: str) -> bool:
        """Whether a difference between this argument and the group is ours to remove now."""
        if self.is_frozen(name) or not self.is_in_scope(name):
            return False
        return name not in self.wanted.policy.shared or self.was_edited(name)

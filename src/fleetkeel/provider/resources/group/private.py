"""What we keep in a resource's private state. This is a stored format.

Only Read and Apply store anything, since Terraform drops what an empty plan returns. Private state
survives a spell under hashicorp/aws, so ours counts only while `effective_policy` is set.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from fleetkeel.core.model.arguments import Arguments
from fleetkeel.core.model.declaration import Record, RefreshRecord
from fleetkeel.core.model.group import Group, Refresh
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.model.situation import Observation
from fleetkeel.core.plan.replacement import NewGroup
from fleetkeel.core.rules.units import Unit
from fleetkeel.core.schema.group import CONFIGURABLE
from fleetkeel.core.values import Values
from fleetkeel.provider.resources.resource import check_format

FORMAT = 1
_KEY = "fleetkeel"


@dataclass(frozen=True)
class Approved:
    """What Plan tells Apply."""

    config: Values
    """As Plan saw it. Apply's own has not had Terraform's ignore_changes applied."""
    scope: frozenset[str] = frozenset()
    shown_cut: int = 0
    held: frozenset[str] = frozenset()
    removals: Mapping[str, Collection[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Private:
    record: Record | None = None
    seen: Observation | None = None
    """From the last Read. Plan must give the same answer again at apply, so it cannot look."""
    approved: Approved | None = None
    others: Values = field(default_factory=dict)
    """What hashicorp/aws kept here, and will want back."""
    replaced_by: NewGroup | None = None
    """For the destroy in a replacement. An earlier release ignores it."""

    def unplanned(self) -> "Private":
        """Without what was meant for one apply only, which a failed destroy leaves in the state."""
        exists = self.replaced_by and self.replaced_by.name
        return replace(self, approved=None, replaced_by=self.replaced_by if exists else None)

    def encode(self) -> bytes:
        ours = {
            "format": FORMAT,
            "record": self.record and _record_to_json(self.record),
            "seen": self.seen and _seen_to_json(self.seen),
            "approved": self.approved and vars(self.approved),
        }
        ours |= {"replaced_by": asdict(self.replaced_by)} if self.replaced_by else {}
        text = json.dumps({**self.others, _KEY: ours}, default=sorted, sort_keys=True)
        return text.encode()


def decode(raw: bytes) -> Private:
    others = (json.loads(raw) if raw else None) or {}
    ours = others.pop(_KEY, {})
    check_format(ours.get("format", FORMAT), FORMAT)
    record, seen, approved = (ours.get(part) for part in ("record", "seen", "approved"))
    return Private(
        record and _record_from_json(record),
        seen and _seen_from_json(seen),
        approved and _approved_from_json(approved),
        others,
        _new_group_from_json(ours["replaced_by"]) if "replaced_by" in ours else None,
    )


def _new_group_from_json(stored: dict[str, Any]) -> NewGroup:
    return NewGroup(**{**stored, "unit": stored["unit"] and Unit(**stored["unit"])})


def _approved_from_json(stored: dict[str, Any]) -> Approved:
    scope, held = frozenset(stored["scope"]), frozenset(stored["held"])
    return Approved(stored["config"], scope, stored["shown_cut"], held, stored["removals"])


def _record_to_json(record: Record) -> Values:
    declared = {name: value for name, value in record.declared.items() if value is not None}
    return vars(record) | {
        "declared": declared,
        "policy": record.policy.settings(),
        "refresh": record.refresh and asdict(record.refresh),
    }


def _record_from_json(stored: dict[str, Any]) -> Record:
    return Record(
        declared=Arguments(dict.fromkeys(CONFIGURABLE) | stored["declared"]),
        policy=Policy.of(**stored["policy"]),
        owned={name: frozenset(keys) for name, keys in stored["owned"].items()},
        implied_tags=frozenset(stored["implied_tags"]),
        masked=frozenset(stored["masked"]),
        refresh=stored["refresh"] and RefreshRecord(**stored["refresh"]),
        template_versions=stored["template_versions"],
        create_token=stored["create_token"],
    )


def _seen_to_json(seen: Observation) -> Values:
    return {
        "arguments": seen.group.arguments,
        "refresh": seen.refresh and asdict(seen.refresh),
        "template_versions": seen.template_versions,
        "deletion_protection": seen.group.deletion_protection,
    }


def _seen_from_json(stored: dict[str, Any]) -> Observation:
    running = stored["refresh"] and Refresh(**stored["refresh"])
    protection = stored.get("deletion_protection", "none")
    group = Group(stored["arguments"], deletion_protection=protection)
    return Observation(group, running, stored["template_versions"])

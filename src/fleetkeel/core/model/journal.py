"""The record, kept in a group's own tags, of what a move has changed. It is a stored format.

An entry is saved before the change that it describes, so after a crash it may list a change that
never happened. Undoing such a change must do nothing.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import count, takewhile
from typing import Any, Literal, NamedTuple, get_args

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.values import only
from fleetkeel.core.wording import command

VERSION = 3
VALUE_LENGTH = 256
NAME_LENGTH = 80
"""The most that an entry spends on who began the move, and on the name of its cluster."""
UNNAMED = "?"
"""Stands for a cluster whose name is too long, or that was the runner's current context."""

Role = Literal["blue", "green"]
Kind = Literal["shift", "drain", "destroy", "roll", "scale_in"]
Step = Literal["open", "trim", "canary", "grow", "fence", "empty", "finish", "done"]
Bound = Literal["min", "max"]
STEPS: tuple[Step, ...] = get_args(Step)


class BoundChange(NamedTuple):
    owner: int
    previous: int
    """The value before our last write, which the group still has if that write never landed."""
    written: int


class DiscoveryTag(NamedTuple):
    value: str
    propagates: bool


DiscoveryTags = Mapping[str, DiscoveryTag]
"""The tags by which cluster-autoscaler finds a group, by key without its prefix."""


@dataclass(frozen=True)
class JournalEntry:
    role: Role
    kind: Kind = "shift"
    peer: str = ""
    peer_id: str = ""
    """A digest of the peer's ARN: a group made again under the same name is another group."""
    kubernetes: bool = False

    # Our changes to the group that carries the entry.
    bounds: Mapping[Bound, BoundChange] = field(default_factory=dict)
    suspended: Sequence[str] = field(default_factory=list)
    hidden: DiscoveryTags = field(default_factory=dict)

    # The move as a whole, on blue only. It outlives the shift, for a later rollback.
    step: Step = "open"
    rolling_back: bool = False
    fenced: bool = False
    """Blue has been fenced at some time, so its size no longer says how much is needed."""
    target: int = 0
    green_size: int = 0
    """Green's size before the shift."""
    attached: Sequence[str] = field(default_factory=list)
    """Digests of the attachments given to green."""
    tagged: Sequence[str] = field(default_factory=list)
    """Discovery tags given to green."""

    # Format 2.
    extra: int = 0
    """Capacity that the destination needs besides the target: for earlier moves, or for room."""
    targets: Mapping[str, int] = field(default_factory=dict)
    """Digest of an external target group -> how many healthy targets it must keep."""
    local: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Digest of a target group with local health -> digests of the workloads that may decide it."""
    since: int = 0
    """A roll of every instance replaces those launched before this time."""
    warm_pool: Sequence[int] = field(default_factory=list)
    """The owner's minimum and maximum for a warm pool that we hold empty."""
    by_apply: bool = False
    """Terraform began this roll or scale-in, so the next apply carries it on."""

    # Format 3.
    asked: int = 0
    """The minimum that we held on this group until we gave way, because launches were failing."""
    zone_gap: int = 0
    """How uneven this group's zones were when we suspended AZRebalance."""
    autoscaled: bool = False
    """A drain counts on an autoscaler for the room that the cluster lacks."""
    placeholders: bool = False
    """Some may exist."""

    # What another runner needs to know to finish the move, on blue only. Also format 3.
    began_at: int = 0
    """By AWS's clock. Zero in the journal of an earlier release, which has none of these."""
    began_by: str = ""
    cluster: str = ""
    """As `--cluster` names it, or UNNAMED. Empty for a plain fleet."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the latest run."""
    parallel: int = 0
    abandoning: bool = False
    sizes: Sequence[int] = field(default_factory=list)
    """The minimum and maximum with which a scale-in ends."""
    settles: str = ""
    """A digest of the edits for which an apply began this roll."""
    replacement: str = ""
    """The group that a destroy with no lineage hands over to."""
    adds_up: bool = False
    """The successor runs this group's capacity on top of what other predecessors gave it."""

    @property
    def is_in_place(self) -> bool:
        """Whether the move has one group only."""
        return self.kind in ("roll", "scale_in")

    @property
    def has_cluster(self) -> bool:
        """A handover names its cluster from the start, and sets `kubernetes` once connected."""
        return self.kubernetes or bool(self.cluster)

    @property
    def is_terraforms(self) -> bool:
        """Whether an apply began the move."""
        return self.by_apply or (self.kind == "destroy" and not self.rolling_back)

    def has_reached(self, step: Step) -> bool:
        return STEPS.index(self.step) >= STEPS.index(step)

    def names(self, peer: Group) -> bool:
        return self.peer_id == digest(peer.arn)

    def paired_with(self, peer: Group) -> "JournalEntry":
        return replace(self, peer=peer.name, peer_id=digest(peer.arn))


_DEFAULTS = {**asdict(JournalEntry("blue")), "role": ""}

# The fields whose keys in the stored format differ from their names.
_KEYS = {"rolling_back": "back", "green_size": "keep", "extra": "base"}
_NAMES = {key: name for name, key in _KEYS.items()}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def as_text(entry: JournalEntry) -> str:
    given = (name for name, value in vars(entry).items() if value != _DEFAULTS[name])
    fields = {_KEYS.get(name, name): getattr(entry, name) for name in given}
    # A space at the edge of a tag's value might be trimmed.
    return json.dumps({"v": VERSION, **fields}, separators=(",", ":")).replace(" ", r"\u0020")


def encode(entry: JournalEntry) -> dict[str, str]:
    """The tags that hold an entry, with the mark of an unfinished move."""
    text = as_text(entry)
    parts = (text[start : start + VALUE_LENGTH] for start in range(0, len(text), VALUE_LENGTH))
    return {marks.SHIFT: entry.peer} | {f"{marks.JOURNAL}{n}": p for n, p in enumerate(parts, 1)}


def keys(group: Group) -> list[str]:
    return [key for key in group.tags if key.startswith(marks.JOURNAL)]


def unfinished(group: Group) -> JournalEntry | None:
    return read(group) if group.is_moving else None


def read(group: Group) -> JournalEntry | None:
    if not keys(group) and not group.is_moving:
        return None
    present = takewhile(group.tags.__contains__, (f"{marks.JOURNAL}{n}" for n in count(1)))
    return from_text("".join(group.tags[key] for key in present), group)


def from_text(text: str, group: Group) -> JournalEntry:
    try:
        # What follows the object is left over from a longer one.
        fields, _ = json.JSONDecoder().raw_decode(text)
        if (version := fields.pop("v")) > VERSION:
            detail = (
                f'The journal on "{group.name}" has format {version}, and this release reads '
                f"up to {VERSION}. Upgrade Fleetkeel."
            )
            raise Refusal(Problem("Journal is from a newer release", detail))
        return _typed(_DEFAULTS | {_NAMES.get(key, key): fields[key] for key in fields})
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise damaged(group) from error


class Damaged(Refusal):
    """The journal's tags do not hold an entry."""


def damaged(group: Group) -> Damaged:
    detail = (
        f'The {marks.JOURNAL}* tags on "{group.name}" are missing or were edited. If the move '
        f"drained a cluster, {command('resume', group.name)} puts them back. Otherwise follow "
        '"Cleaning up by hand" in docs/guides/get-out-of-trouble.md.'
    )
    return Damaged(Problem("Journal is damaged", detail))


def _typed(fields: dict[str, Any]) -> JournalEntry:
    valid = (
        all(type(value) is type(_DEFAULTS[name]) for name, value in fields.items())
        and fields["role"] in get_args(Role)
        and fields["kind"] in get_args(Kind)
        and fields["step"] in STEPS
        and fields["bounds"].keys() <= set(get_args(Bound))
        and all(list(map(type, sizes)) == [int] * 3 for sizes in fields["bounds"].values())
        and all(list(map(type, tag)) == [str, bool] for tag in fields["hidden"].values())
        and all(type(count) is int for count in fields["targets"].values())
        and all(type(digests) is list for digests in fields["local"].values())
        and list(map(type, fields["warm_pool"])) in ([], [int, int])
        and list(map(type, fields["sizes"])) in ([], [int, int])
    )
    if not valid:
        raise ValueError(fields)
    fields["bounds"] = {bound: BoundChange(*sizes) for bound, sizes in fields["bounds"].items()}
    fields["hidden"] = {key: DiscoveryTag(*tag) for key, tag in fields["hidden"].items()}
    return JournalEntry(**fields)


def owners_bound(group: Group, entry: JournalEntry | None, bound: Bound) -> int:
    """Any value that we did not write is the owner's."""
    live = group.min_size if bound == "min" else group.max_size
    change = entry.bounds.get(bound) if entry else None
    return change.owner if change and live in (change.previous, change.written) else live


def of_an_apply(group: Group) -> JournalEntry | None:
    """The roll or scale-in that an apply has left unfinished."""
    with suppress(Refusal):  # A journal that cannot be read must not block every plan.
        entry = unfinished(group)
        return entry if entry and entry.by_apply else None
    return None


def is_taking_over(group: Group) -> bool:
    """Whether it is the successor in an unfinished handover."""
    with suppress(Refusal):
        entry = unfinished(group)
        return entry is not None and (entry.kind, entry.role) == ("destroy", "green")
    return False


def undone(group: Group) -> Group:
    """The group as it would be without the temporary changes of a roll or scale-in."""
    if not (entry := unfinished(group)) or not entry.is_in_place:
        return group
    owners: dict[str, Any] = {
        "min_size": owners_bound(group, entry, "min"),
        "max_size": owners_bound(group, entry, "max"),
        "suspended_processes": sorted(group.suspended - set(entry.suspended)),
    }
    if entry.kind == "roll":
        owners["desired_capacity"] = min(group.desired, entry.target + entry.extra)
    if entry.warm_pool and (pool := only(group.arguments.get("warm_pool"))):
        sizes = zip(("min_size", "max_group_prepared_capacity"), entry.warm_pool, strict=True)
        owners["warm_pool"] = [{**pool, **dict(sizes)}]
    return replace(group, arguments={**group.arguments, **owners})

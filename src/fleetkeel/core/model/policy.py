"""Lifecycle settings as ordinary values: from a block, from tags, or from the provider."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from fleetkeel.core import durations
from fleetkeel.core.model import marks
from fleetkeel.core.problems import Path, Problem, Refusal, suggest
from fleetkeel.core.schema.checks import fault_in
from fleetkeel.core.schema.field import Field, Kind, table
from fleetkeel.core.schema.group import COLLECTIONS, CONFIGURABLE, SETTINGS, SIZES
from fleetkeel.core.values import UNKNOWN, Value, Values, is_known, only

DEFAULT_TIMEOUT = "6h"
_SINGLE_TAG = re.compile(r'tags?(?:[:.](.+)|\["(.+)"\])', re.DOTALL)

# fmt: off
POLICY = table(
    Field("shared", Kind.STRING_SET, None,
          "Arguments that others may move: sent when the configured value is edited, otherwise "
          "left.", default=["desired_capacity"], choices=(*SIZES, *SETTINGS, *COLLECTIONS)),
    Field("ignore_changes", Kind.STRING_SET, None,
          "Arguments, or single tags written `tag:KEY`, used at creation and never again.",
          default=[], choices=CONFIGURABLE),
    Field("exclusive", Kind.STRING_SET, None,
          "Collections owned whole, so that undeclared entries are removed.",
          default=[], choices=COLLECTIONS),
    Field("prevent_destroy", Kind.BOOL, None,
          "Refuse to destroy or replace the group, even once its block is deleted.",
          default=False),
    Field("on_hook_change", Kind.STRING, None,
          "After a hook is edited: `update` it in place, update it and `refresh` the instances, "
          "or `replace` the group.", default="update", choices=("update", "refresh", "replace")),
    Field("min_ready_percent", Kind.NUMBER, None,
          "The share of the target that ends a wait.", default=100, limits=(0, 100)),
    Field("on_timeout", Kind.STRING, None,
          "When capacity is late: `fail`, or `warn` and keep a slow new group untainted.",
          default="fail", choices=("fail", "warn")),
    Field("max_scale_in_percent", Kind.NUMBER, None,
          "A plan that cuts more of the live fleet than this is an error. Without it, any cut is "
          "a warning.", limits=(0, 100)),
    Field("wait_for_refresh", Kind.BOOL, None,
          "Wait for an instance refresh to end, instead of starting it and saying so.",
          default=False),
    Field("timeout", Kind.STRING, None,
          f"The deadline for a refresh, drain or destroy; {DEFAULT_TIMEOUT} if omitted. A drain "
          "pauses before it, once the evicted pods are back.", is_duration=True),
    Field("lineage", Kind.STRING, None,
          "Groups with the same value succeed one another.", limits=(1, 256)),
    Field("drain", Kind.STRING, None,
          "Where the nodes are registered: `eks:CLUSTER` or a kubeconfig context. If omitted, the "
          "EKS cluster that the group's tag names, unless it has a termination hook.",
          pattern=("(?!eks:$).+", "eks: followed by a cluster's name, or a kubeconfig context")),
    Field("drain_on", Kind.STRING_SET, None,
          "Which of `destroy`, `refresh` and `scale_in` drain their nodes; all three if "
          "omitted, and none if empty.", choices=("destroy", "refresh", "scale_in")),
    Field("force_after", Kind.STRING, None,
          "Overrule a pod's budget, its work or its request to stay, once that has blocked a drain "
          "for so long; never if omitted.", is_duration=True),
    Field("surge", Kind.STRING, None,
          "The most extra capacity during a roll, as a number or a percentage; 10% if omitted.",
          pattern=("[1-9][0-9]{0,8}|([1-9][0-9]?|100)%", "a positive number, or 1% to 100%")),
)
# fmt: on


@dataclass(frozen=True)
class Policy:
    shared: frozenset[str]
    ignore_changes: frozenset[str]
    exclusive: frozenset[str]
    prevent_destroy: bool
    on_hook_change: Literal["update", "refresh", "replace"]
    min_ready_percent: float
    on_timeout: Literal["fail", "warn"]
    max_scale_in_percent: float | None
    wait_for_refresh: bool
    timeout: str | None
    lineage: str | None
    drain: str | None
    drain_on: frozenset[str] | None
    force_after: str | None
    surge: str | None
    is_drain_implied: bool = False
    """By the group's tags. Such a drain is worked out anew each time, and never stored."""
    unknown: frozenset[str] = frozenset()
    """Settings that are not known until apply. Their defaults stand in for them."""

    @classmethod
    def of(cls, **settings: Value) -> "Policy":
        """Settings that are not given take their defaults."""
        unknown = frozenset(name for name, value in settings.items() if not is_known(value))
        values: dict[str, Value] = {}
        for name, field in POLICY.items():
            given = name in settings and name not in unknown and settings[name] is not None
            value = settings[name] if given else field.default
            is_set = field.kind is Kind.STRING_SET and value is not None
            values[name] = frozenset(value) if is_set else value
        return cls(**values, unknown=unknown)

    @property
    def timeout_seconds(self) -> float:
        return durations.seconds(self.timeout or DEFAULT_TIMEOUT)

    @property
    def force_after_seconds(self) -> float | None:
        return durations.seconds(self.force_after) if self.force_after else None

    def drains(self, occasion: Literal["destroy", "refresh", "scale_in"]) -> bool:
        return bool(self.drain) and (self.drain_on is None or occasion in self.drain_on)

    def settings(self) -> dict[str, Value]:
        values = {name: getattr(self, name) for name in POLICY}
        values |= {"drain": None} if self.is_drain_implied else {}
        return {
            name: sorted(value) if isinstance(value, frozenset) else value
            for name, value in values.items()
        }

    def spelt(self) -> dict[str, str]:
        """Each setting that has a value, as a tag would give it."""
        return {
            name: _spell(value)
            for name, value in self.settings().items()
            if value is not None and (value != [] or name in ("shared", "drain_on"))
        }

    @classmethod
    def from_spelt(cls, spelt: Mapping[str, str]) -> "Policy":
        parsed = {name: _parse(POLICY[name], spelt[name]) for name in spelt.keys() & POLICY.keys()}
        return cls.of(**{name: _checked(POLICY[name], parsed[name], (), []) for name in parsed})

    def disarmed(self) -> "Policy":
        return replace(self, prevent_destroy=False)


def _spell(value: Value) -> str:
    if isinstance(value, list):
        return " ".join(re.sub(r"^tag:(.*[\s,].*)", r'tag["\1"]', item) for item in value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def resolve(block: Value, tags: Value, provider_block: Value = None) -> Policy:
    """For each setting the resource's block wins, then its tags, then the provider's block."""
    problems: list[Problem] = []
    settings: dict[str, Value] = {}
    for source in (_from_block(provider_block), _from_tags(tags, problems), _from_block(block)):
        for name, value, path in source:
            settings[name] = _checked(POLICY[name], value, path, problems)
    if problems:
        raise Refusal(*problems)
    return Policy.of(**settings)


def faults(block: Value, tags: Value) -> list[Problem]:
    try:
        resolve(block, tags)
    except Refusal as refusal:
        return list(refusal.problems)
    return []


_Source = Iterator[tuple[str, Value, Path]]


def _from_block(block: Value) -> _Source:
    body: Values = dict.fromkeys(POLICY, UNKNOWN) if block in (UNKNOWN, [UNKNOWN]) else only(block)
    for name, value in body.items():
        if value is not None and value != "":
            yield name, value, ("policy", 0, name)


def _from_tags(tags: Value, problems: list[Problem]) -> _Source:
    listed = [UNKNOWN] if tags is UNKNOWN else tags or []
    if any(tag is UNKNOWN or tag["key"] is UNKNOWN for tag in listed):
        yield from ((name, UNKNOWN, ("tag",)) for name in POLICY)
    for tag in listed:
        if tag is UNKNOWN or not str(tag["key"]).startswith(marks.PREFIX):
            continue
        name = tag["key"].removeprefix(marks.PREFIX)
        if name not in POLICY:
            nearest = suggest(tag["key"], (marks.PREFIX + each for each in POLICY))
            detail = f'The tag "{tag["key"]}" names no policy setting. {nearest}'
            problems.append(Problem("Unknown policy setting", detail, ("tag",)))
            continue
        try:
            value = _parse(POLICY[name], tag["value"])
        except ValueError as error:
            detail = f'The tag "{tag["key"]}" has an invalid value. {error}'
            problems.append(Problem("Invalid policy", detail, ("tag",)))
        else:
            if value is not None:
                yield name, value, ("tag",)


def _parse(field: Field, text: Value) -> Value:
    if text is UNKNOWN or text is None:
        return text
    if field.kind is Kind.STRING_SET:
        # Quotes keep a tag key with spaces or commas together: tag["Cost Centre"].
        return re.findall(r'(?:"[^"]*"|[^\s,])+', text)
    text = text.strip()
    if not text or field.kind is Kind.STRING:
        return text or None
    if field.kind is Kind.BOOL:
        if text.lower() not in ("true", "false"):
            raise ValueError(f"Use true or false. {suggest(text, ('true', 'false'))}")
        return text.lower() == "true"
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
        raise ValueError("Use a number from 0 to 100.")
    return float(text) if "." in text else int(text)


def _checked(field: Field, value: Value, path: Path, problems: list[Problem]) -> Value:
    items = []
    for item in value if isinstance(value, list) else [value]:
        single_tag = field.name == "ignore_changes" and _SINGLE_TAG.fullmatch(str(item))
        if single_tag:
            item = f"tag:{single_tag[1] or single_tag[2]}"
        elif fault := fault_in(field, item):
            problems.append(Problem("Invalid policy", fault, path))
        items.append(item)
    return items if isinstance(value, list) else items[0]


def is_mark(key: str) -> bool:
    """Whether a tag is one of Fleetkeel's own marks, rather than a policy setting."""
    return key.startswith(marks.PREFIX) and key.removeprefix(marks.PREFIX) not in POLICY

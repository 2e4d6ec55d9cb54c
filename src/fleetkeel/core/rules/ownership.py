"""Collections are owned entry by entry: we add, repair and remove only what we declared."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fleetkeel.core.model import marks
from fleetkeel.core.model.declaration import Record
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.situation import Situation
from fleetkeel.core.schema.group import ARGUMENTS, ATTACHMENTS, COLLECTIONS, HOOKS, INTERNAL_PROCESS
from fleetkeel.core.schema.shapes import same
from fleetkeel.core.values import UNKNOWN, Value

Entries = Mapping[str, Value]

_KEYS = {"tag": "key", HOOKS: "name", "traffic_source": "identifier"}
KINDS = {"target_group_arns": "elbv2", "load_balancers": "elb"}
_NOUNS = {
    "tag": "tag",
    HOOKS: "lifecycle hook",
    "suspended_processes": "suspended process",
    "enabled_metrics": "metric",
    "target_group_arns": "target group",
    "load_balancers": "load balancer",
    "traffic_source": "traffic source",
}


def label(collection: str, key: str) -> str:
    return f'{_NOUNS[collection]} "{key}"'


def count_label(collection: str, number: int) -> str:
    """For entries that the configuration declares, whose keys may be sensitive."""
    noun = _NOUNS[collection]
    if number == 1:
        return f"1 {noun} is"
    return f"{number} {noun}{'es' if noun.endswith('s') else 's'} are"


def _key(collection: str, entry: Value) -> Value:
    return entry[_KEYS[collection]] if isinstance(entry, dict) else entry


def entries(collection: str, value: Value) -> dict[str, Value]:
    """By key. Entries whose key is unknown are left out."""
    listed = [] if value is UNKNOWN else value or []
    keyed = {_key(collection, entry): entry for entry in listed}
    keyed.pop(UNKNOWN, None)
    return keyed


def is_omitted(collection: str, value: Value) -> bool:
    """An empty list is a declaration; an absence of blocks cannot be one."""
    return value is None or (ARGUMENTS[collection].is_block and value == [])


def has_known_keys(collection: str, value: Value) -> bool:
    return value is not UNKNOWN and all(_key(collection, e) is not UNKNOWN for e in value or ())


def attachment_kind(collection: str, entry: Value) -> str:
    if collection in KINDS:
        return KINDS[collection]
    if entry.get("type"):
        return str(entry["type"])
    if not entry["identifier"].startswith("arn:"):
        return "elb"
    return "vpc-lattice" if ":vpc-lattice:" in entry["identifier"] else "elbv2"


def live_entries(collection: str, group: Group) -> dict[str, Value]:
    # The three kinds of attachment overlap, and AWS lists one under whichever it likes.
    if collection in KINDS:
        return {key: key for key, kind in group.attachments.items() if kind == KINDS[collection]}
    if collection == "traffic_source":
        return {key: {"identifier": key, "type": kind} for key, kind in group.attachments.items()}
    return entries(collection, group.arguments.get(collection))


def is_same_entry(collection: str, one: Value, other: Value) -> bool:
    if one is None or other is None or collection not in ("tag", HOOKS):
        return (one is None) == (other is None)
    if collection == HOOKS:
        one, other = _effective_hook(one), _effective_hook(other)
    return same(ARGUMENTS[collection], [one], [other])


def _effective_hook(hook: Value) -> Value:
    """AWS has no way to clear a role or metadata, so idle ones count as cleared."""
    metadata = hook.get("notification_metadata")
    return {
        **hook,
        "role_arn": hook.get("role_arn") if hook.get("notification_target_arn") else None,
        "notification_metadata": None if metadata == " " else metadata,
    }


def _overlapping(collection: str) -> tuple[str, ...]:
    return ATTACHMENTS if collection in ATTACHMENTS else (collection,)


def is_exclusive(collection: str, exclusive: frozenset[str]) -> bool:
    return collection in exclusive or collection == "enabled_metrics"


def is_reserved(collection: str, key: str) -> bool:
    """Fleetkeel's or AWS's, and so never somebody else's."""
    if collection == "suspended_processes":
        return key == INTERNAL_PROCESS
    return collection == "tag" and key.startswith((marks.PREFIX, "aws:"))


@dataclass(frozen=True)
class EntryChange:
    put: Entries = field(default_factory=dict)
    remove: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.put or self.remove)


def change(collection: str, situation: Situation) -> EntryChange:
    if situation.is_frozen(collection) or not situation.is_in_scope(collection):
        return EntryChange()
    if collection == HOOKS and situation.live.hooks is None:
        return EntryChange()
    live = live_entries(collection, situation.live)
    return EntryChange(
        put=dict(_to_put(collection, situation, live)),
        remove=tuple(sorted(_to_remove(collection, situation, live))),
    )


def _to_put(collection: str, situation: Situation, live: Entries) -> Iterator[tuple[str, Value]]:
    last = entries(collection, situation.last.declared.get(collection))
    for key, entry in entries(collection, situation.wanted.arguments[collection]).items():
        is_shared = collection in situation.wanted.policy.shared and not is_reserved(
            collection, key
        )
        # AWS may take it and not list it, which must not look like drift for ever.
        is_shared |= collection == "suspended_processes" and key == INTERNAL_PROCESS
        if (
            not situation.is_entry_frozen(collection, key)
            and not is_same_entry(collection, entry, live.get(key))
            and not (is_shared and is_same_entry(collection, entry, last.get(key)))
        ):
            yield key, entry


def _to_remove(collection: str, situation: Situation, live: Entries) -> Iterator[str]:
    wanted, related = situation.wanted, _overlapping(collection)
    if not all(has_known_keys(name, wanted.arguments[name]) for name in related):
        return
    declared = {key for name in related for key in entries(name, wanted.arguments[name])}
    owned = situation.last.owned.get(collection, frozenset())
    exclusive = is_exclusive(collection, wanted.policy.exclusive)
    if collection in wanted.policy.shared and collection not in wanted.policy.exclusive:
        exclusive = False
    shown = live if situation.removals is None else situation.removals.get(collection, ())
    for key in live.keys() - declared:
        ours = key in owned or (exclusive and key in shown and not is_reserved(collection, key))
        if ours and not situation.is_entry_frozen(collection, key):
            yield key


def left_for_later(collection: str, situation: Situation) -> frozenset[str]:
    """What is ours to remove, but was missing from the group as the plan saw it."""
    if situation.is_in_scope(collection):
        return frozenset()
    return frozenset(_to_remove(collection, situation, live_entries(collection, situation.live)))


def foreign(group: Group, last: Record) -> list[tuple[str, str]]:
    """(collection, key) for each entry that somebody else put on the group."""
    found: dict[tuple[tuple[str, ...], str], str] = {}
    for collection in (*ATTACHMENTS, *COLLECTIONS):
        related = _overlapping(collection)
        owned = {key for name in related for key in last.owned.get(name, ())}
        for key in live_entries(collection, group).keys() - owned:
            if not is_reserved(collection, key) and collection != "enabled_metrics":
                found.setdefault((related, key), collection)
    return sorted((collection, key) for (_, key), collection in found.items())

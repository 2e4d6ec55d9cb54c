"""A group as it is now and as a plan leaves it."""

from contextlib import suppress
from functools import cached_property

from fleetkeel.core.model import marks, policy
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.plan import redaction
from fleetkeel.core.problems import Refusal
from fleetkeel.core.review.live import Live
from fleetkeel.core.review.plan import Resource
from fleetkeel.core.review.secrets import code
from fleetkeel.core.review.shapes import damaged
from fleetkeel.core.rules import ownership, placement
from fleetkeel.core.rules.sizing import SURPRISE_SHARE
from fleetkeel.core.schema.group import ATTACHMENTS, SIZES
from fleetkeel.core.values import UNKNOWN, Value, Values, is_known


def text(value: Value) -> str:
    """Empty if it is unknown or absent."""
    return value if isinstance(value, str) else ""


def number(value: Value) -> int | None:
    return value if isinstance(value, int) else None


def items(value: Value) -> list[Value]:
    """The known elements of a list."""
    return [each for each in value if each is not UNKNOWN] if isinstance(value, list) else []


def keys(collection: str, values: Values) -> set[str]:
    """Those that are known."""
    return set(filter(None, ownership.entries(collection, items(values.get(collection)))))


def attachments(values: Values) -> set[str]:
    return {key for collection in ATTACHMENTS for key in keys(collection, values)}


def tags(values: Values) -> dict[str, Value]:
    return {tag["key"]: tag["value"] for tag in items(values.get("tag")) if text(tag["key"])}


def region(values: Values) -> str:
    return text(values.get("region")) or "".join(text(values.get("arn")).split(":")[3:4])


def falls_short(capacity: int, needed: int) -> bool:
    return needed - capacity > needed * SURPRISE_SHARE


class PlannedGroup:
    def __init__(self, resource: Resource, live: Live) -> None:
        self.resource = resource
        self.before, self.after = resource.before, resource.after
        self.arn, self.name = text(self.before.get("arn")), text(self.before.get("name"))
        self.was_read_live = self.arn in live.groups
        self._live = live.groups.get(self.arn)

    @property
    def is_gone(self) -> bool:
        return self.was_read_live and self._live is None

    @cached_property
    def recorded(self) -> Group:
        """As the plan saw it. Fleetkeel's state keeps the declared size in desired_capacity."""
        capacity = self.before.get("live_capacity") if self.resource.is_fleetkeel else None
        sizes = {name: self.before.get(name) or 0 for name in SIZES}
        live = {} if capacity is None else {"desired_capacity": capacity}
        return Group({**self.before, **sizes, **live})

    @property
    def now(self) -> Group:
        return self._live or self.recorded

    @property
    def capacity(self) -> int:
        """Protected instances can outlast a desired capacity of zero."""
        running = sum(each.weight for each in self.now.instances if not each.is_leaving)
        return 0 if self.is_gone else self.now.desired or running

    @cached_property
    def tags(self) -> Values:
        return self._live.tags if self._live else tags(self.before)

    @cached_property
    def tags_after(self) -> Values:
        return tags(self.after) if self.resource.is_written else self.tags

    @cached_property
    def clusters_after(self) -> set[str]:
        return placement.clusters(self.tags_after)

    @cached_property
    def attachments(self) -> set[str]:
        return set(self._live.attachments) if self._live else attachments(self.before)

    @cached_property
    def last_policy(self) -> Policy:
        """The one that a destroy obeys."""
        return self._policy(self.before)

    @cached_property
    def policy(self) -> Policy:
        return self._policy(self.after)

    def _policy(self, values: Values) -> Policy:
        """hashicorp/aws has none, whatever the tags say."""
        spelt = values.get("effective_policy") if self.resource.is_fleetkeel else None
        configured = Policy.of()
        if not spelt:
            return configured
        with suppress(Refusal):
            configured = policy.resolve(values["policy"], values["tag"])
        if not is_known(spelt):
            return configured  # Some settings may be known even so.
        try:
            return redaction.restored({k: v for k, v in spelt.items() if v is not None}, configured)
        except ValueError:
            raise damaged(f"The effective_policy of {code(self.resource.address)}") from None

    @property
    def is_being_adopted(self) -> bool:
        return self.resource.is_fleetkeel and not self.before.get("effective_policy")

    @cached_property
    def runs_nodes(self) -> bool:
        is_autoscaled = any(key.startswith(marks.AUTOSCALER_PREFIX) for key in self.tags)
        return bool(is_autoscaled or placement.clusters(self.tags) or self.last_policy.drain)

    @property
    def hides_size(self) -> bool:
        return not self.resource.sensitive.isdisjoint(SIZES)

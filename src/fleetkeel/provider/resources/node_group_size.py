"""The resource `fleetkeel_eks_node_group_size`: a managed node group's sizes, by the same rules.

State holds the shared sizes as last declared, and the enforced ones as they are.
"""

import json
from dataclasses import asdict, astuple, dataclass, field, replace

from fleetkeel.aws.eks import node_groups
from fleetkeel.aws.eks.node_groups import NodeGroup
from fleetkeel.core.model import policy
from fleetkeel.core.model.policy import Policy
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.rules import sizing
from fleetkeel.core.rules.sizing import Allowance, Resize, Sizes, SizeWrite
from fleetkeel.core.values import UNKNOWN, Values, is_known, only
from fleetkeel.engine.observe import Identity
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.catalogue import NODE_GROUP_SIZES, split_region
from fleetkeel.provider.resources.resource import Result, check_format, problems_from

FORMAT = 1
_IDENTITY = ("cluster_name", "node_group_name", "region")


@dataclass(frozen=True)
class _Private:
    """A stored format."""

    declared: Values = field(default_factory=dict)
    """The sizes at the last apply."""
    live: Sizes | None = None
    """From the last read."""
    resize: Resize | None = None
    shown_cut: int = 0

    def encode(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}).encode()

    @classmethod
    def decode(cls, raw: bytes) -> "_Private":
        if not raw:
            return cls()
        stored = json.loads(raw)
        check_format(stored["format"], FORMAT)
        resize = stored["resize"] and Resize(**stored["resize"])
        return cls(stored["declared"], Sizes(**stored["live"]), resize, stored["shown_cut"])


class Resource:
    def __init__(self, context: Context) -> None:
        self._context = context

    def read(self, state: Values, private: bytes) -> Result:
        stored = _Private.decode(private)
        group = self._find(state)
        if group is None or group.arn != (state["arn"] or group.arn):
            self._context.confirm_gone(state["region"], Identity(state["id"], state["arn"]))
            return Result(None)
        live = _by_name(group.sizes)
        enforced = [n for n in live if state[n] is not None and n not in _shared(state)]
        refreshed = {name: live[name] for name in enforced}
        outputs = {"arn": group.arn, "live_capacity": group.sizes.desired}
        return Result(
            {**state, **refreshed, **outputs}, _Private(stored.declared, group.sizes).encode()
        )

    def plan(self, prior: Values | None, private: bytes, config: Values | None) -> Result:
        if config is None:
            return Result(None, private)
        if prior and not config["region"]:
            self._context.check_region(prior["id"], prior["region"])
        planned = {**config, "region": config["region"] or self._context.default_region}
        # Never a replacement: its create would not know what was last declared, and an unknown
        # name may well turn out to be the same.
        if prior is None or not _is_same_node_group(prior, planned):
            if is_known([config[name] for name in NODE_GROUP_SIZES]):
                Resize(*(config[n] for n in NODE_GROUP_SIZES)).applied_to(
                    Sizes(0, 0, 0), "desired_size"
                )
            planned |= dict.fromkeys(("id", "arn", "live_capacity"), UNKNOWN)
            if prior is None:
                _check_no_cut_is_lost(_Private.decode(private), config)
                return Result(planned)
            may_be_same = all(planned[name] in (UNKNOWN, prior[name]) for name in _IDENTITY)
            return Result(planned, private, [_may_shrink(prior)] * may_be_same)
        planned |= {name: prior[name] for name in ("id", "arn", "live_capacity")}
        stored = _Private.decode(private)
        if (live := stored.live) is None or not is_known(config):
            return Result({**planned, "live_capacity": UNKNOWN}, private, [_may_shrink(prior)])
        resize = _resize(prior, stored.declared, config, live)
        after = resize.applied_to(live, "desired_size").desired
        if after != live.desired:
            planned["live_capacity"] = after
        problems = list(sizing.review(resize, live, self._policy(config), "desired_size"))
        approved = replace(stored, resize=resize, shown_cut=max(0, live.desired - after))
        return Result(planned, approved.encode(), problems)

    def apply(
        self, prior: Values | None, planned: Values | None, private: bytes, config: Values | None
    ) -> Result:
        if planned is None:
            return Result(None)  # The node group belongs to another resource, and keeps its size.
        rules, aws = self._policy(planned), self._context.aws(planned["region"])
        cluster, name = planned["cluster_name"], planned["node_group_name"]
        group = node_groups.read_when_idle(aws, cluster, name, rules.timeout_seconds)
        if group is None:
            detail = f"Cluster {cluster} has no node group {name}. Check both names and the region."
            raise Refusal(Problem("No such node group", detail, ("node_group_name",)))
        prior = prior if prior and _is_same_node_group(prior, planned) else None
        stored = _Private.decode(private) if prior else _Private()
        resize = stored.resize or _resize(prior, stored.declared, planned, group.sizes)
        after = resize.applied_to(group.sizes, "desired_size")
        if prior is None:
            _check_takes_over_without_cutting(group, after)
        allowance = Allowance(stored.shown_cut, rules.max_scale_in_percent)
        allowance.enforce(group.sizes.desired, after.desired)
        private = _Private({name: planned[name] for name in NODE_GROUP_SIZES}, after).encode()
        state = {**planned, "id": f"{cluster}:{name}", "arn": group.arn}
        if state["live_capacity"] is UNKNOWN:
            state["live_capacity"] = after.desired
        if after == group.sizes:
            return Result(state, private)
        update = node_groups.resize(aws, group, SizeWrite(*astuple(after)))
        try:
            ended = node_groups.await_update(aws, group, update, rules.timeout_seconds)
        except Exception as error:  # The edit was sent, so it must not be sent again.
            return Result(state, private, problems_from(error))
        if ended.failure:
            detail = f"{ended.failure}\nCorrect it and apply again."
            raise Refusal(Problem("The node group update failed", detail))
        return Result(state, private)

    def import_(self, identifier: str) -> Result:
        names, region = split_region(identifier)
        cluster, _, name = names.partition(":")
        if not cluster or not name:
            detail = f'"{identifier}" is not an ID of this resource. Write CLUSTER:NODE_GROUP.'
            raise Refusal(Problem("Invalid import ID", detail))
        where = {"cluster_name": cluster, "node_group_name": name}
        return Result({**where, "id": names, "region": region or self._context.default_region})

    def _find(self, state: Values) -> NodeGroup | None:
        aws = self._context.aws(state["region"])
        return node_groups.read(aws, state["cluster_name"], state["node_group_name"])

    def _policy(self, config: Values) -> Policy:
        own = {**only(config["policy"]), "shared": None}
        return replace(policy.resolve([own], [], self._context.defaults.policy), drain=None)


def _is_same_node_group(prior: Values, planned: Values) -> bool:
    return all(planned[name] == prior[name] for name in _IDENTITY)


def _may_shrink(prior: Values) -> Problem:
    detail = f"{prior['id']} runs at {prior['live_capacity']}, and may shrink."
    return warning("The size is not known yet", detail)


def _check_no_cut_is_lost(old: _Private, config: Values) -> None:
    """`old` is empty unless this is a -replace."""
    if old.resize and old.resize.desired is not None and old.shown_cut:
        detail = (
            f"This change lowers desired_size to {config['desired_size']}, but a replaced resource "
            "takes the node group over at its live size. Apply the change without -replace."
        )
        raise Refusal(Problem("An edit would be lost in the replacement", detail))


def _shared(values: Values) -> list[str]:
    given: list[str] | None = only(values["policy"]).get("shared")
    return ["desired_size"] if given is None or not is_known(given) else given


def _by_name(sizes: Sizes) -> dict[str, int]:
    return dict(zip(NODE_GROUP_SIZES, astuple(sizes), strict=True))


def _resize(prior: Values | None, declared: Values, config: Values, live: Sizes) -> Resize:
    shared = _shared(config)
    before = {**_by_name(live), **{name: declared.get(name) for name in shared}}
    least, most, desired = (
        None if config[name] == before[name] else config[name] for name in NODE_GROUP_SIZES
    )
    was_shared = prior is not None and "desired_size" in _shared(prior)
    last = declared.get("desired_size") if was_shared else None
    resize = sizing.intent(least, most, desired, shared="desired_size" in shared, last=last)
    if "desired_size" not in shared:  # Bounds may move past a shared size only.
        after = resize.applied_to(live, "desired_size")
        Resize(desired=config["desired_size"]).applied_to(after, "desired_size")
    return resize


def _check_takes_over_without_cutting(group: NodeGroup, after: Sizes) -> None:
    if after.desired < group.sizes.desired:
        detail = (
            f"{group.name} runs at {group.sizes.desired}, and these sizes would cut it to "
            f"{after.desired}, which the plan of a new resource cannot show. Apply sizes that "
            "keep the fleet first, then lower them."
        )
        raise Refusal(Problem("Taking over would shrink the node group", detail))

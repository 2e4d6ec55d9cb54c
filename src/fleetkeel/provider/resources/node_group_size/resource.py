"""The resource's four calls. State holds shared sizes as last declared, and others as they are."""

from fleetkeel.aws.eks import node_groups
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.core.values import Values, is_known
from fleetkeel.engine.observe import Identity
from fleetkeel.provider.context import Context
from fleetkeel.provider.resources.catalogue import split_region
from fleetkeel.provider.resources.node_group_size import applying, meaning, planning
from fleetkeel.provider.resources.node_group_size.private import Private
from fleetkeel.provider.resources.resource import Result


class Resource:
    def __init__(self, context: Context) -> None:
        self._context = context

    def read(self, state: Values, private: bytes) -> Result:
        stored, aws = Private.decode(private), self._context.aws(state["region"])
        group = node_groups.read(aws, state["cluster_name"], state["node_group_name"])
        if group is None or group.arn != (state["arn"] or group.arn):
            self._context.confirm_gone(state["region"], Identity(state["id"], state["arn"]))
            return Result(None)
        live, condition = meaning.live_sizes(group), meaning.condition(group)
        shared, policy = meaning.shared_sizes(state), meaning.effective_policy(self._context, state)
        refreshed = {
            name: size
            for name, size in meaning.by_name(live).items()
            # What a move has done to the sizes is no drift to repair.
            if state[name] is not None and name not in shared and condition in ("", "cutting")
        }
        outputs = {"arn": group.arn, "live_capacity": live.desired}
        outputs |= {"effective_policy": policy} if is_known(policy) else {}
        seen = Private(stored.declared, live, condition=condition, heirs=stored.heirs)
        return Result({**state, **refreshed, **outputs}, seen.encode())

    def plan(self, prior: Values | None, private: bytes, config: Values | None) -> Result:
        return planning.plan(self._context, prior, private, config)

    def apply(
        self, prior: Values | None, planned: Values | None, private: bytes, config: Values | None
    ) -> Result:
        if planned is None:
            return Result(None)  # The node group belongs to another resource, and keeps its size.
        return applying.apply(self._context, prior, planned, private)

    def import_(self, identifier: str) -> Result:
        names, region = split_region(identifier)
        cluster, _, name = names.partition(":")
        if not cluster or not name:
            detail = f'"{identifier}" is not an ID of this resource. Write CLUSTER:NODE_GROUP.'
            raise Refusal(Problem("Invalid import ID", detail))
        where = {"cluster_name": cluster, "node_group_name": name}
        return Result({**where, "id": names, "region": region or self._context.default_region})

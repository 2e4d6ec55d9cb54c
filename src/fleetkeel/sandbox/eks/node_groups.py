"""EKS managed node groups: checks on their sizes, their updates, and the groups behind them."""

from typing import Any

from fleetkeel.sandbox.autoscaling.model import Region
from fleetkeel.sandbox.autoscaling.service import AutoScaling
from fleetkeel.sandbox.eks import backing_groups, records
from fleetkeel.sandbox.eks.records import invalid
from fleetkeel.sandbox.eks.updates import Updates
from fleetkeel.sandbox.protocol.calls import Call, Json, use_first
from fleetkeel.sandbox.protocol.errors import AwsError
from fleetkeel.sandbox.protocol.messages import Reply, Request
from fleetkeel.sandbox.world.state import World

_CHANGES = {
    "labels": "labels",
    "taints": "taints",
    "scalingConfig": "scaling_config",
    "updateConfig": "update_config",
    "nodeRepairConfig": "node_repair_config",
}


class NodeGroups:
    def __init__(self, world: World, autoscaling: AutoScaling, updates: Updates) -> None:
        self._world, self._autoscaling, self._updates = world, autoscaling, updates

    def create(self, request: Request, call: Call) -> Reply:
        if sizes := call.params.get("scalingConfig"):
            if len(sizes) < 3:
                raise invalid("Give all of minSize, maxSize and desiredSize, or none")
            _check_sizes(sizes)
        reply = self._world.moto.serve(request, call)
        if reply.status != 200:
            return reply
        node_group = records.node_group(self._world, call)
        # moto makes up a key for remote access, and drops the other two.
        node_group.remote_access = call.params.get("remoteAccess")
        node_group.update_config = call.params.get("updateConfig")
        node_group.node_repair_config = call.params.get("nodeRepairConfig")
        backing_groups.create(self._region(call), node_group)
        node_group.status = "CREATING"

        def activate() -> None:
            if node_group.status == "CREATING":
                node_group.status = "ACTIVE"

        backing_groups.when_launched(self._region(call), node_group, activate)
        return self._world.moto.serve(request.get(call.params["nodegroupName"]), call)

    def delete(self, request: Request, call: Call) -> Reply:
        node_group = records.node_group(self._world, call)

        def forget() -> None:
            with self._world.moto.backend("eks", call.account, call.region) as eks:
                eks.delete_nodegroup(node_group.cluster_name, node_group.nodegroup_name)

        was_deleting, node_group.status = node_group.status == "DELETING", "DELETING"
        reply = self._world.moto.serve(Request("GET", request.path, request.headers, b""), call)
        if not was_deleting:
            backing_groups.delete(self._region(call), node_group, forget)
        return reply

    def update_config(self, call: Call) -> Json:
        return self._updates.once(call, lambda: self._start(call))

    def _start(self, call: Call) -> Json:
        node_group = records.node_group(self._world, call)
        changes = {name: call.params[key] for key, name in _CHANGES.items() if call.params.get(key)}
        if not changes:
            raise invalid("No changes needed for the nodegroup config provided")
        sizes = changes.get("scaling_config", {})
        _check_sizes(node_group.scaling_config | sizes)
        if sizes and self._world.switches["node-group-update-resets-size"]:
            changes["scaling_config"] = node_group.scaling_config | sizes
        update = self._updates.start(
            node_group,
            "ConfigUpdate",
            sizes,
            lambda: failure or self._apply(call, node_group, changes),
        )
        failure = use_first(self._world.faults.node_group_updates, call)
        if self._world.switches["node-group-sizes-show-early"]:
            node_group.scaling_config = node_group.scaling_config | sizes
        return update

    def _apply(self, call: Call, node_group: Any, changes: Json) -> str | None:
        if node_group.status == "DELETING":
            return "The node group is being deleted."
        if self._world.switches["node-group-update-undoes-changes"]:
            backing_groups.restore(self._region(call), node_group)
        # moto edits these in place, and may have left them unset or shared between node groups.
        node_group.scaling_config = dict(node_group.scaling_config)
        node_group.labels = node_group.labels or {}
        node_group.taints = node_group.taints or []
        try:
            backing_groups.resize(self._region(call), node_group, changes.get("scaling_config", {}))
        except AwsError as error:
            return error.message
        with self._world.moto.backend("eks", call.account, call.region) as eks:
            names = (node_group.cluster_name, node_group.nodegroup_name)
            eks.update_nodegroup_config(*names, **changes)
        return None

    def _region(self, call: Call) -> Region:
        return self._autoscaling.region(call.account, call.region)


def _check_sizes(sizes: Json) -> None:
    low, high, desired = sizes["minSize"], sizes["maxSize"], sizes["desiredSize"]
    if low < 0 or high < 1:
        raise invalid("minSize must be at least 0, and maxSize at least 1")
    if low > high:
        raise invalid(f"Minimum capacity {low} can't be greater than maximum capacity {high}")
    if low > desired:
        raise invalid(f"Minimum capacity {low} can't be greater than desired size {desired}")
    if desired > high:
        raise invalid(f"Desired capacity {desired} can't be greater than max size {high}")

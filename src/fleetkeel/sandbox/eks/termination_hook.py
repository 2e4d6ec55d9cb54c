"""The hook by which EKS drains a managed node before Auto Scaling ends it, for a while."""

from typing import Any

from fleetkeel.sandbox.autoscaling import lifecycle
from fleetkeel.sandbox.autoscaling.model import TERMINATING, Group
from fleetkeel.sandbox.world.events import InstanceEvent

NAME = "Terminate-LC-Hook"
SPECIFICATION = {
    "LifecycleHookName": NAME,
    "LifecycleTransition": TERMINATING,
    "HeartbeatTimeout": 1800,
    "DefaultResult": "CONTINUE",
}
# https://docs.aws.amazon.com/eks/latest/userguide/managed-node-groups.html
DRAIN_SECONDS = 900
# https://docs.aws.amazon.com/eks/latest/userguide/delete-managed-node-group.html
DRAIN_ON_DELETE_SECONDS = 300
RETRY_SECONDS = 5


def answer(group: Group, node_group: Any) -> None:
    """From now on. `node_group` is moto's record."""

    def see(event: InstanceEvent) -> None:
        if event.group == group.name and event.new_state == "Terminating:Wait":
            seconds = DRAIN_ON_DELETE_SECONDS if node_group.status == "DELETING" else DRAIN_SECONDS
            _drain(group, event.instance_id, event.time + seconds)

    group.world.instance_events.observe(see, replay=False)


def _drain(group: Group, instance_id: str, deadline: float) -> None:
    instance = group.instances.get(instance_id)
    if instance is None or NAME not in instance.waits:
        return
    is_empty = group.world.drain_node(instance_id)
    if not is_empty and group.now < deadline:
        group.world.timeline.after(RETRY_SECONDS, lambda: _drain(group, instance_id, deadline))
    elif not (is_empty and group.switches["node-group-hook-holds-empty-nodes"]):
        lifecycle.complete(group, instance, NAME, "CONTINUE")

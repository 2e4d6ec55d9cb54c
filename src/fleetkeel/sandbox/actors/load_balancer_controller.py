"""A stand-in for the AWS Load Balancer Controller, with instance targets."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from botocore.exceptions import ClientError

from fleetkeel.sandbox.facade import Sandbox
from fleetkeel.sandbox.world.events import InstanceEvent

EXCLUDE_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"


class LoadBalancerController:
    """Keeps a target group's targets equal to the nodes that it selects. It starts when made.

    `labels(instance_id)` gives a Ready node's labels, or None if there is no such node. Without
    it, an instance is a node from when it enters service until it stops. With `cluster`, the
    target group gets the tags of one that the controller made; a TargetGroupBinding's has none.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        target_group: str,
        *,
        groups: Collection[str] | None = None,
        selects: Callable[[InstanceEvent], bool] = lambda event: True,
        labels: Callable[[str], Mapping[str, str] | None] = lambda instance_id: {},
        delay: float = 0,
        deregister_delay: float | None = None,
        cluster: str | None = None,
        scan_seconds: float = 1,
    ) -> None:
        self.groups, self.selects, self.labels = groups, selects, labels
        self.delay, self.deregister_delay = delay, deregister_delay
        self._sandbox, self._arn = sandbox, target_group
        self._running: dict[str, InstanceEvent] = {}
        self._waiting_since: dict[tuple[str, str], float] = {}
        """By action and instance ID."""
        sandbox.call("DescribeTargetHealth", service="elbv2", TargetGroupArn=target_group)
        if cluster is not None:
            self._tag(cluster)
        sandbox.on_instance(self._observe, replay=True)
        self._timer = sandbox.every(scan_seconds, self.scan)

    def stop(self) -> None:
        self._timer.cancel()

    def scan(self) -> None:
        health = self._sandbox.target_health(self._arn)
        registered = {each for each, state in health.items() if state != "draining"}
        wanted = {each for each, event in self._running.copy().items() if self._wants(event)}
        leaving_delay = self.delay if self.deregister_delay is None else self.deregister_delay
        now, earlier, self._waiting_since = self._sandbox.now(), self._waiting_since, {}
        for action, ids, delay in (
            ("DeregisterTargets", registered - wanted, leaving_delay),
            ("RegisterTargets", wanted - registered, self.delay),
        ):
            since = {(action, each): earlier.get((action, each), now) for each in sorted(ids)}
            self._waiting_since |= since
            due = [each for (_, each), time in since.items() if now - time >= delay]
            change_targets(self._sandbox, self._arn, action, due)

    def _wants(self, event: InstanceEvent) -> bool:
        if (self.groups is not None and event.group not in self.groups) or not self.selects(event):
            return False
        labels = self.labels(event.instance_id)
        return labels is not None and EXCLUDE_LABEL not in labels

    def _observe(self, event: InstanceEvent) -> None:
        if event.new_state == "InService":
            self._running[event.instance_id] = event
        elif event.is_stop:
            self._running.pop(event.instance_id, None)

    def _tag(self, cluster: str) -> None:
        tags = {
            "elbv2.k8s.aws/cluster": cluster,
            "service.k8s.aws/stack": "default/ingress",
            "service.k8s.aws/resource": "default/ingress:80",
        }
        self._sandbox.client("elbv2").add_tags(
            ResourceArns=[self._arn], Tags=[{"Key": k, "Value": v} for k, v in tags.items()]
        )


def change_targets(sandbox: Sandbox, arn: str, action: str, ids: Collection[str]) -> None:
    if not ids:
        return
    # Like the real controller, a stand-in tries again at its next scan.
    with suppress(ClientError):
        sandbox.call(
            action,
            caller="load balancer controller",
            service="elbv2",
            TargetGroupArn=arn,
            Targets=[{"Id": each} for each in sorted(ids)],
        )

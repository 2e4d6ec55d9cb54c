"""A stand-in for the AWS Load Balancer Controller, with `ip` targets and no readiness gate."""

from collections.abc import Callable, Collection

from fleetkeel.sandbox.actors.load_balancer_controller import change_targets
from fleetkeel.sandbox.facade import Sandbox


class PodTargetController:
    """Keeps a target group's targets equal to a Service's endpoints. It starts when made.

    `endpoints()` gives the addresses of the pods that are ready and not stopping. A new one is
    registered once it has been among them for `delay`.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        target_group: str,
        endpoints: Callable[[], Collection[str]],
        *,
        delay: float = 0,
        scan_seconds: float = 1,
    ) -> None:
        self.endpoints, self.delay = endpoints, delay
        self._sandbox, self._arn = sandbox, target_group
        self._since: dict[str, float] = {}
        self._timer = sandbox.every(scan_seconds, self.scan)

    def stop(self) -> None:
        self._timer.cancel()

    def scan(self) -> None:
        health, now = self._sandbox.target_health(self._arn), self._sandbox.now()
        registered = {each for each, state in health.items() if state != "draining"}
        self._since = {each: self._since.get(each, now) for each in self.endpoints()}
        due = {each for each, since in self._since.items() if now - since >= self.delay}
        change_targets(
            self._sandbox, self._arn, "DeregisterTargets", registered - self._since.keys()
        )
        change_targets(self._sandbox, self._arn, "RegisterTargets", due - registered)

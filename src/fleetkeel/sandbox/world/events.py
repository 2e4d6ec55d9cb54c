"""Changes that tests and actors can observe."""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from fleetkeel.sandbox.world.timeline import Timeline

Event = TypeVar("Event")
STOPPED_STATES = ("Warmed:Stopped", "Warmed:Hibernated")


class InstanceEvent(NamedTuple):
    time: float
    group: str
    instance_id: str
    zone: str
    weight: int
    old_state: str | None
    """None at launch."""
    new_state: str
    hooks: tuple[str, ...]
    """The names of the group's hooks at that moment."""
    instance_type: str = ""
    template: str | None = None
    """The name of the launch template that it was launched from."""
    version: str | None = None
    launch_configuration: str | None = None
    node_group: str | None = None
    """The EKS managed node group that it belongs to."""

    @property
    def is_stop(self) -> bool:
        """Whether the machine is now off, for good or in a warm pool."""
        return self.new_state.endswith("Terminated") or self.new_state in STOPPED_STATES


class TargetEvent(NamedTuple):
    time: float
    target_group: str
    """An ARN, or a classic load balancer's name."""
    instance_id: str
    old_state: str | None
    """None at registration."""
    new_state: str | None
    """None once it has gone."""
    healthy: int
    """How many of the target group's targets are healthy after this change."""


class Feed(Generic[Event]):
    """Keeps events, and tells observers of them in order."""

    def __init__(self, timeline: Timeline) -> None:
        self.history: list[Event] = []
        self._timeline = timeline
        self._observers: list[Callable[[Event], object]] = []
        self._untold: deque[Event] = deque()
        self._telling = False

    def observe(self, observer: Callable[[Event], object], replay: bool) -> None:
        with self._timeline.present():
            for event in self.history[: len(self.history) - len(self._untold)] if replay else ():
                observer(event)
            self._observers.append(observer)

    def announce(self, event: Event) -> None:
        self.history.append(event)
        if self._observers:
            # Observers may call the API, so they wait until the change in hand is complete.
            self._untold.append(event)
            self._timeline.after(0, self._tell)

    def _tell(self) -> None:
        if self._telling:
            return
        self._telling = True
        try:
            while self._untold:
                event = self._untold.popleft()
                for observer in self._observers:
                    observer(event)
        finally:
            self._telling = False

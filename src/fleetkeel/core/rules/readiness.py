"""Which instances serve, and why the others do not."""

import math
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

from fleetkeel.core.model.cluster import Node
from fleetkeel.core.model.group import Group, Instance, capacity
from fleetkeel.core.schema.group import LAUNCHING, TERMINATING
from fleetkeel.core.wording import listed, tallied

TargetHealth = Mapping[str, Mapping[str, str]]
"""Attachment -> instance ID -> state."""

# A target group that no listener uses yet, or that has no health check, never says "healthy".
_IDLE = ("unused", "unavailable")
_HELD_BY = {"Pending:Wait": LAUNCHING, "Terminating:Wait": TERMINATING}


@dataclass(frozen=True)
class Readiness:
    serving: Sequence[Instance]
    suspended: Sequence[str]
    """The suspended processes that can keep a group from its size."""
    targets: Mapping[str, Counter[str]]
    """The states of the instances in service, in each attachment where some are not healthy."""
    not_joined: Sequence[str]
    not_ready: Sequence[str]
    cordoned: Sequence[str]
    daemons: Sequence[str] = ()
    """A sentence for each DaemonSet that some node has yet to run."""

    @property
    def capacity(self) -> int:
        return capacity(self.serving)


def assess(
    group: Group,
    health: TargetHealth,
    nodes: Mapping[str, Node] | None = None,
    *,
    accept_idle: bool = True,
    local: Container[str] = (),
) -> Readiness:
    """Serving means in service, accepted by every load balancer, and a node that takes pods.

    In a `local` target group only nodes that run a certain pod are healthy, so it need only have
    checked the instance.
    """
    serving = ready = [each for each in group.instances if each.is_ready]
    targets: dict[str, Counter[str]] = {}
    for attachment, states in health.items():
        # Where some target is healthy, one that is "unused" gets no traffic.
        idle = _IDLE if accept_idle and "healthy" not in states.values() else ()
        accepted = ("healthy", *idle, *(["unhealthy"] if attachment in local else []))
        serving = [each for each in serving if states.get(each.id) in accepted]
        counts = Counter(states.get(each.id, "not registered") for each in ready)
        targets |= (
            {attachment: counts}
            if set(counts) - {"healthy", *(accepted if attachment in local else ())}
            else {}
        )
    joined = [nodes[each.id] for each in ready if nodes and each.id in nodes]
    if nodes is not None:
        serving = [each for each in serving if each.id in nodes and nodes[each.id].takes_pods]
    return Readiness(
        serving,
        sorted(group.suspended & {"Launch", "Terminate", "AddToLoadBalancer"}),
        targets,
        not_joined=[each.id for each in ready if nodes is not None and each.id not in nodes],
        not_ready=[node.name for node in joined if not node.ready],
        cordoned=[node.name for node in joined if node.ready and node.cordoned],
    )


def without_our_suspensions(state: Readiness, ours: Container[str]) -> Readiness:
    """What a move has suspended itself is not what holds it up."""
    return replace(state, suspended=[each for each in state.suspended if each not in ours])


def needed(target: int, min_ready_percent: float) -> int:
    return math.ceil(target * min_ready_percent / 100)


def is_propagating(reason: str) -> bool:
    """Whether a launch failed only because a new instance profile has not yet reached EC2."""
    return "invalid iam instance profile" in reason.lower()


def explain(state: Readiness) -> list[str]:
    named = {
        "Suspended": state.suspended,
        "Not joined the cluster": state.not_joined,
        "Nodes not Ready": state.not_ready,
        "Nodes cordoned": state.cordoned,
    }
    return [
        *(f"In {attachment}: {tallied(counts)}." for attachment, counts in state.targets.items()),
        *(f"{label}: {listed(names)}." for label, names in named.items() if names),
        *state.daemons,
    ]


def instance_states(group: Group) -> str:
    return f"Instances: {tallied(group.states) or 'none'}."


def hooks_holding(group: Group) -> list[str]:
    """A sentence for each state in which hooks hold instances. Names need the group's hooks."""
    sentences = []
    for state, transition in _HELD_BY.items():
        if held := sum(instance.state == state for instance in group.instances):
            names = [
                f'"{hook["name"]}" (until {hook.get("default_result")} after '
                f"{hook.get('heartbeat_timeout')}s)"
                for hook in group.hooks or ()
                if hook["lifecycle_transition"] == transition
            ]
            if names or group.hooks is None:
                sentences.append(f"{held} in {state} held by lifecycle hook {', '.join(names)}.")
    return sentences

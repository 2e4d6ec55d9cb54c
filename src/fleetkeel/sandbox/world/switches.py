"""Questions about AWS that no source settles. A switch's name states the answer that it gives."""

from typing import NamedTuple


class Switch(NamedTuple):
    question: str
    default: str
    other: str


SWITCHES = {
    "launches-listed-late": Switch(
        "Is an instance listed as soon as its launch is under way?",
        "Yes",
        "It is listed up to 8 seconds later, even if Launch has been suspended since",
    ),
    "sizes-lag-tags": Switch(
        "Does a reply with fresh tags also have fresh sizes and instances?",
        "Yes",
        "For 5 seconds after a write, they are those from before it",
    ),
    "starting-instances-go-first": Switch(
        "Does scale-in follow zones and termination policies while instances are starting?",
        "Yes",
        "It first takes those that are not in service yet",
    ),
    "zones-rebalanced-at-once": Switch(
        "Does a group leave uneven zones alone for the first minute?",
        "Yes",
        "It starts to rebalance after 10 seconds",
    ),
    "failed-launches-back-off-long": Switch(
        "Is a failed launch retried within two minutes?",
        "Yes",
        "It is retried after five minutes, and no update hastens it",
    ),
    "unit-weights-not-reported": Switch(
        "Do instances report their weight under vcpu or memory-mib?", "Yes", "No"
    ),
    "max-below-base-accepted": Switch(
        "Can a group be created with a maximum below its On-Demand base?", "No", "Yes"
    ),
    "resize-below-base-refused": Switch(
        "Can an update of the sizes alone take the maximum below the On-Demand base?", "Yes", "No"
    ),
    "batch-termination-refused": Switch(
        "Can instances be terminated in a batch, by InstanceIds?", "Yes", "No"
    ),
    "batch-terminates-partly": Switch(
        "Does a batch with an unknown ID, or one that goes below the minimum, terminate nothing?",
        "Yes",
        "It terminates the instances before the one at fault",
    ),
    "second-termination-refused": Switch(
        "Does terminating an instance that is already terminating succeed?", "Yes", "No"
    ),
    "second-termination-decrements": Switch(
        "Does a second termination leave the desired capacity alone?", "Yes", "It lowers it again"
    ),
    "protecting-starting-refused": Switch(
        "Can the protection of an instance be set while it is starting?", "Yes", "No"
    ),
    "empty-hook-target-refused": Switch(
        "Does a new hook accept an empty notification target?", "Yes", "No"
    ),
    "hook-update-resets": Switch(
        "Does an update of a hook keep the fields that it omits?",
        "Yes",
        "They return to their defaults",
    ),
    "hooks-catch-booting-instances": Switch(
        "Does a hook catch an instance that was launched before the hook was put?",
        "No",
        "Yes, if the instance is still Pending",
    ),
    "busy-delete-is-invalid": Switch(
        "How is an unforced delete of a group with instances refused?",
        "With ResourceInUse or ScalingActivityInProgress",
        "With a ValidationError",
    ),
    "delete-takes-starting-instances": Switch(
        "Is an unforced delete refused while every instance is still starting?",
        "Yes",
        "It succeeds, and terminates them",
    ),
    "forced-delete-skips-hooks": Switch(
        "Does a forced delete run termination hooks?",
        "Yes, and it is refused if the group retains abandoned instances",
        "No, and it is not refused for that reason",
    ),
    "attach-refused-in-refresh": Switch(
        "Can a target group be attached during an instance refresh?", "Yes", "No"
    ),
    "refresh-completes-configuration": Switch(
        "Is a refresh's desired configuration described as it was sent?",
        "Yes",
        "It is completed, as a group's is",
    ),
    "traffic-sources-not-in-arns": Switch(
        "Does TargetGroupARNs list a target group that was attached as a traffic source?",
        "Yes",
        "No",
    ),
    "removing-attachments-listed": Switch(
        "Does a group list an attachment that is being removed?",
        "No",
        "Yes, for at least 10 seconds",
    ),
    "terminated-targets-fail-at-once": Switch(
        "Does a registered instance keep its target's state until it has shut down?",
        "Yes",
        "The target drains as soon as the instance starts to shut down",
    ),
    "low-rate-limit": Switch(
        "Does a burst of 40 Auto Scaling calls pass unthrottled?",
        "Yes",
        "After a burst of 20, two calls pass each second",
    ),
    "node-group-sizes-show-early": Switch(
        "When do a node group's new sizes show?",
        "When its update succeeds",
        "As soon as the update is accepted",
    ),
    "node-group-size-never-trails": Switch(
        "When does a node group show a desired size that was set on its Auto Scaling group?",
        "Within five minutes",
        "Never",
    ),
    "node-group-status-lags": Switch(
        "Is a node group UPDATING as soon as an update is accepted?",
        "Yes",
        "It stays ACTIVE, though it refuses a second update",
    ),
    "node-group-update-resets-size": Switch(
        "Does an update that omits the desired size leave the Auto Scaling group's alone?",
        "Yes",
        "It writes EKS's copy, however old",
    ),
    "node-group-update-undoes-changes": Switch(
        "Does an update leave the tags and suspensions of the Auto Scaling group alone?",
        "Yes",
        "It puts back the autoscaler's tags, and resumes every process",
    ),
    "node-group-hook-holds-empty-nodes": Switch(
        "Does EKS's termination hook let an empty node go at once?",
        "Yes",
        "It holds it for 30 minutes",
    ),
}


class Switches:
    """Those that are on. `switches[name]` asks about one."""

    def __init__(self) -> None:
        self._states = dict.fromkeys(SWITCHES, False)

    def __getitem__(self, name: str) -> bool:
        return self._states[name]

    @property
    def on(self) -> set[str]:
        return {name for name, is_on in self._states.items() if is_on}

    def turn(self, name: str, on: bool = True) -> None:
        if name not in SWITCHES:
            raise ValueError(f"There is no switch {name!r}. Choose from: {', '.join(SWITCHES)}.")
        self._states[name] = on

"""Everyone else who writes to the groups: an autoscaler, people and other tools."""

from contextlib import suppress
from random import Random

from botocore.exceptions import ClientError

from devtools.simulation import configs
from devtools.simulation.account import ATTACHMENT, HOOK, PROCESS, TAG, Account, Snapshot
from devtools.simulation.history import History
from fleetkeel.sandbox import Autoscaler, HookResponder

PERSON = "person"
_BLOCKING = ("Launch", "Terminate")


class Outsiders:
    def __init__(self, random: Random, account: Account, history: History) -> None:
        self._random, self._account, self._history = random, account, history
        self._autoscaler: Autoscaler | None = None
        self._demand = 0
        self._blocked: list[tuple[str, str]] = []
        self._refreshed: dict[str, int] = {}
        HookResponder(account.sandbox, delay=1)
        self.acts = {
            "workload changes": self._workload,
            "person resizes": self._resize,
            "person moves a bound": self._bound,
            "person changes a tag": self._tag,
            "person changes a hook": self._hook,
            "person changes a suspension": self._suspension,
            "person changes an attachment": self._attachment,
            "person starts a refresh": self._refresh,
            "instance dies": self._instance_dies,
        }
        # Each seed has its own mixture: a few kinds that come often find more than all at once.
        self._mixture = random.choices([*self.acts, "workload changes", "person resizes"], k=5)

    def act(self, name: str | None = None) -> None:
        # A group whose bounds are still zero is being made or ended, and nobody has heard of it.
        if groups := [each for each in self._account.groups() if each.max_size]:
            name = name or self._random.choice(self._mixture)
            with suppress(ClientError):
                self.acts[name](self._random.choice(groups))
                self._history.count(name)

    def outage(self) -> None:
        for group in self._account.groups():
            with suppress(ClientError):
                self._instance_dies(group)

    def stop(self) -> None:
        """People also resume what they suspended that would stop any apply."""
        if self._autoscaler:
            self._autoscaler.stop()
        for name, process in self._blocked:
            with suppress(ClientError):
                self._call("ResumeProcesses", name, ScalingProcesses=[process])

    def cancel_stuck_refreshes(self) -> None:
        """One that a person started on a fenced group can never end."""
        for group in self._account.groups():
            if group.is_refreshing and self._refreshed.get(group.arn) == group.refreshes:
                self._call("CancelInstanceRefresh", group.name, WaitForTransitioningInstances=False)

    def delete(self, name: str) -> None:
        self._call("DeleteAutoScalingGroup", name, ForceDelete=True)

    def _call(self, action: str, name: str, **params) -> None:
        self._account.sandbox.call(action, PERSON, AutoScalingGroupName=name, **params)

    def _workload(self, _: Snapshot) -> None:
        self._demand = self._random.randint(0, configs.LARGEST_FLEET)
        self._autoscaler = self._autoscaler or Autoscaler(
            self._account.sandbox,
            configs.CLUSTER,
            pending=lambda: self._demand - len(self._autoscaler.nodes()),
            removable=lambda node: node in self._autoscaler.nodes()[self._demand :],
            scan_seconds=3,
            cache_seconds=15,
            unneeded_seconds=6,
            choose=self._random.choice,
        )

    def _resize(self, group: Snapshot) -> None:
        size = min(group.max_size, self._random.randint(0, configs.LARGEST_FLEET))
        self._call("SetDesiredCapacity", group.name, DesiredCapacity=max(group.min_size, size))

    def _bound(self, group: Snapshot) -> None:
        low, high = self._random.randint(0, 2), self._random.randint(configs.LARGEST_FLEET, 9)
        bound = self._random.choice(({"MinSize": low}, {"MaxSize": high}))
        self._call("UpdateAutoScalingGroup", group.name, **bound)

    def _choose(self, group: Snapshot, kind: str, names) -> tuple[str, bool]:
        """An entry, and whether to remove it."""
        name = self._random.choice(names)
        return name, (kind, name) in group.entries and self._random.random() < 0.6

    def _tag(self, group: Snapshot) -> None:
        key, remove = self._choose(group, TAG, (*configs.TAGS, "backup"))
        tag = {"ResourceId": group.name, "ResourceType": "auto-scaling-group", "Key": key}
        tag |= {"Value": "theirs", "PropagateAtLaunch": False}
        action = "DeleteTags" if remove else "CreateOrUpdateTags"
        self._account.sandbox.call(action, PERSON, Tags=[tag])

    def _hook(self, group: Snapshot) -> None:
        name, remove = self._choose(group, HOOK, list(configs.HOOKS))
        if remove:
            self._call("DeleteLifecycleHook", group.name, LifecycleHookName=name)
            return
        self._call(
            "PutLifecycleHook",
            group.name,
            LifecycleHookName=name,
            LifecycleTransition=f"autoscaling:EC2_INSTANCE_{configs.HOOKS[name]}",
            DefaultResult="CONTINUE",
            HeartbeatTimeout=45,
        )

    def _suspension(self, group: Snapshot) -> None:
        choices = (*configs.PROCESSES, "AlarmNotification") * 2 + _BLOCKING
        name, remove = self._choose(group, PROCESS, choices)
        if name in _BLOCKING and (PROCESS, name) not in group.entries:
            self._blocked.append((group.name, name))
        action = "ResumeProcesses" if remove else "SuspendProcesses"
        self._call(action, group.name, ScalingProcesses=[name])

    def _attachment(self, group: Snapshot) -> None:
        account = self._account
        name, remove = self._choose(
            group, ATTACHMENT, (*account.target_groups, account.load_balancer)
        )
        source = {"Identifier": name, "Type": "elb" if name == account.load_balancer else "elbv2"}
        action = "DetachTrafficSources" if remove else "AttachTrafficSources"
        self._call(action, group.name, TrafficSources=[source])

    def _refresh(self, group: Snapshot) -> None:
        self._call("StartInstanceRefresh", group.name, Preferences={"MinHealthyPercentage": 50})
        self._refreshed[group.arn] = group.refreshes + 1

    def _instance_dies(self, group: Snapshot) -> None:
        if instances := self._account.sandbox.group(group.name)["Instances"]:
            self._account.sandbox.call(
                "TerminateInstanceInAutoScalingGroup",
                PERSON,
                InstanceId=self._random.choice(instances)["InstanceId"],
                ShouldDecrementDesiredCapacity=False,
            )

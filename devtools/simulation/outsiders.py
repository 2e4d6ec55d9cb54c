"""Everyone else who writes to the groups: an autoscaler, people and other tools."""

from collections.abc import Iterable
from contextlib import suppress
from random import Random

from botocore.exceptions import ClientError

from devtools.simulation import configs, tenants
from devtools.simulation.account import ATTACHMENT, HOOK, PROCESS, TAG, Account, Snapshot
from devtools.simulation.history import History
from fleetkeel.sandbox import Autoscaler, HookResponder

PERSON = "person"
_BLOCKING = ("Launch", "Terminate")
_GENTLE = ("person changes a tag", "person changes a hook")


class Outsiders:
    """If `is_gentle`, they leave capacity, pods and traffic alone."""

    def __init__(
        self, random: Random, account: Account, history: History, *, is_gentle: bool = False
    ) -> None:
        self._random, self._account, self._history = random, account, history
        self.is_gentle = is_gentle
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
        common = ["workload changes", "person resizes"]
        if account.cluster:
            self.acts |= {
                "workload changes": self._rescale,
                "pod fails its probe": self._pod_fails,
                "owner deletes a pod": self._pod_is_deleted,
            }
            common = ["workload changes"] * 3
        # Each seed has its own mixture: a few kinds that come often find more than all at once.
        self._mixture = random.choices(_GENTLE if is_gentle else [*self.acts, *common], k=5)

    def act(self, name: str | None = None) -> None:
        # A group whose bounds are still zero is being made or ended, and nobody has heard of it.
        if groups := [each for each in self._account.groups() if each.max_size]:
            name = name or self._random.choice(self._mixture)
            with suppress(ClientError):
                self.acts[name](self._random.choice(groups))
                self._history.count(name)

    def edit_templates(self, names: Iterable[str]) -> None:
        account = self._account
        for group in filter(None, map(account.group, names)):
            version = self._random.choice([v for v in account.versions if v != group.version])
            template = {"LaunchTemplateId": account.template, "Version": version}
            mixed = account.sandbox.group(group.name).get("MixedInstancesPolicy")
            if mixed:
                mixed["LaunchTemplate"]["LaunchTemplateSpecification"] = template
            source = {"MixedInstancesPolicy": mixed} if mixed else {"LaunchTemplate": template}
            with suppress(ClientError):
                self._call("UpdateAutoScalingGroup", group.name, **source)

    def raise_maxima(self) -> None:
        for group in self._account.groups():
            if group.max_size and "Launch" not in group.names(PROCESS):
                self._call("UpdateAutoScalingGroup", group.name, MaxSize=configs.AMPLE_MAXIMUM)

    def take_back_cuts(self) -> None:
        """An unfinished scale-in holds back others' cuts too, and refuses one that strands pods."""
        for group in self._account.groups():
            size = min(group.max_size, group.started, self._account.capacity_for_pods())
            if group.is_moving and "Terminate" in group.names(PROCESS) and group.desired < size:
                self._call("SetDesiredCapacity", group.name, DesiredCapacity=size)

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

    def unprotect_surplus(self) -> None:
        """Whoever protects instances lifts that from those which the group no longer wants."""
        for group in self._account.groups():
            instances = self._account.instances(group.name).values()
            protected = [each.id for each in instances if each.protected and each.counted]
            if surplus := protected[: max(group.started - group.desired, 0)]:
                self._call(
                    "SetInstanceProtection",
                    group.name,
                    InstanceIds=surplus,
                    ProtectedFromScaleIn=False,
                )

    def delete(self, name: str) -> None:
        self._call("DeleteAutoScalingGroup", name, ForceDelete=True)

    def _call(self, action: str, name: str, **params) -> None:
        self._account.sandbox.call(action, PERSON, AutoScalingGroupName=name, **params)

    def _workload(self, _: Snapshot) -> None:
        self._demand = self._random.randint(0, configs.LARGEST_FLEET)
        self._start_autoscaler(
            lambda: self._demand - len(self._autoscaler.nodes()),
            lambda node: node in self._autoscaler.nodes()[self._demand :],
        )

    def _rescale(self, _: Snapshot) -> None:
        cluster = self._account.cluster
        if names := [name for name in tenants.MOST_REPLICAS if name in cluster.workloads]:
            name = self._random.choice(names)
            replicas = self._random.randint(1, tenants.MOST_REPLICAS[name])
            self._history.note(f"    owner: scales {name} to {replicas}")
            cluster.scale(name, replicas)
            self._start_autoscaler(cluster.pending, cluster.removable)

    def _pod_fails(self, _: Snapshot) -> None:
        self._disturb_a_pod("fails its probe", self._account.cluster.fail_probe)

    def _pod_is_deleted(self, _: Snapshot) -> None:
        self._disturb_a_pod("is deleted by its owner", self._account.cluster.delete_pod)

    def _disturb_a_pod(self, what: str, disturb) -> None:
        if pods := [pod for pod in self._account.cluster.pods() if pod.serving and pod.movable]:
            pod = self._random.choice(pods)
            self._history.note(f"    {pod} {what}")
            disturb(pod)

    def _start_autoscaler(self, pending, removable) -> None:
        self._autoscaler = self._autoscaler or Autoscaler(
            self._account.sandbox,
            configs.CLUSTER,
            pending,
            removable,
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

"""Blue and green in an in-process sandbox, and an observer that trusts nothing but its events."""

import itertools
import re
from collections import Counter
from functools import cache

import botocore.session

from fleetkeel.aws.client.connection import Settings
from fleetkeel.aws.client.session import Session
from fleetkeel.core.moves.options import (
    Amount,
    DrainRequest,
    Options,
    Request,
    ResumeRequest,
    RollRequest,
    TimeLimit,
)
from fleetkeel.core.problems import Problem
from fleetkeel.engine.moves import handover
from fleetkeel.engine.moves.drain import drain
from fleetkeel.engine.moves.events import Changed
from fleetkeel.engine.moves.resume import resume
from fleetkeel.engine.moves.roll import roll
from fleetkeel.engine.moves.shift import shift
from fleetkeel.sandbox import Sandbox, SteppedClock

DISCOVERY = {"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/prod": "owned"}
HALVES = Amount(50, percent=True)


class Killed(BaseException):
    """Nothing catches it, so nothing tidies up: kill -9."""


@cache
def _loader():
    return botocore.session.Session().get_component("data_loader")


class World:
    def __init__(self, boot=6, clock=None, **timing):
        self.clock = clock or SteppedClock()
        self.sandbox = Sandbox(self.clock, boot, **timing)
        self.events = []
        self.in_service = Counter()
        self.lowest, self.running, self.highest = None, 0, 0
        self._runners = itertools.count()
        self.sandbox.on_instance(self._observe)
        self.aws = self.connect()

    def connect(self, clock=None):
        settings = Settings(
            "us-east-1", access_key="sandbox", secret_key="sandbox", variables={"max_attempts": 1}
        )
        session = Session(settings, clock or self.clock)
        session.botocore.register_component("data_loader", _loader())
        self.sandbox.connect(session.botocore)
        self.hooks = session.botocore.get_component("event_emitter")
        self.hooks.register("after-call.autoscaling", self._count_call)
        self._writes_left = None
        return session.region()

    def add(self, name, size=0, low=0, high=100, tags=None, weight=None, settle=True, **more):
        template = {"LaunchTemplateId": self.sandbox.launch_template()}
        if weight:
            override = {"InstanceType": "m5.large", "WeightedCapacity": str(weight)}
            launch = {"LaunchTemplateSpecification": template, "Overrides": [override]}
            more["MixedInstancesPolicy"] = {"LaunchTemplate": launch}
        else:
            more["LaunchTemplate"] = template
        self.call(
            "CreateAutoScalingGroup",
            name,
            MinSize=low,
            MaxSize=high,
            DesiredCapacity=size,
            VPCZoneIdentifier=",".join(self.sandbox.subnets()),
            Tags=[
                {"Key": key, "Value": value, "PropagateAtLaunch": True}
                for key, value in (tags or {}).items()
            ],
            **more,
        )
        if settle:
            self.settle()

    def settle(self):
        timing = self.sandbox.timing
        self.clock.sleep(timing.boot[1] + timing.health_check + timing.drain + timing.shutdown)

    def call(self, action, name, **params):
        return self.sandbox.call(action, AutoScalingGroupName=name, **params)

    def tag(self, name, tags):
        resource = {"ResourceId": name, "ResourceType": "auto-scaling-group"}
        listed = [
            {**resource, "Key": key, "Value": value, "PropagateAtLaunch": False}
            for key, value in tags.items()
        ]
        self.sandbox.call("CreateOrUpdateTags", Tags=listed)

    def untag(self, name, keys):
        resource = {"ResourceId": name, "ResourceType": "auto-scaling-group"}
        self.sandbox.call("DeleteTags", Tags=[{**resource, "Key": key} for key in keys])

    def ids(self, name):
        return [each["InstanceId"] for each in self.sandbox.group(name)["Instances"]]

    def tags(self, name):
        return {tag["Key"]: tag["Value"] for tag in self.sandbox.group(name)["Tags"]}

    def marks(self, name):
        return sorted(key for key in self.tags(name) if key.startswith("fleetkeel:"))

    def state(self, name):
        """All that a move could leave behind, but for the text of the journal."""
        group = self.sandbox.group(name)
        return {
            "sizes": (group["MinSize"], group["DesiredCapacity"], group["MaxSize"]),
            "instances": dict(Counter(each["LifecycleState"] for each in group["Instances"])),
            "suspended": sorted(each["ProcessName"] for each in group["SuspendedProcesses"]),
            "attached": sorted(group["TargetGroupARNs"] + group["LoadBalancerNames"]),
            "tags": {
                tag["Key"]: (tag["Value"], tag["PropagateAtLaunch"])
                for tag in group["Tags"]
                if not tag["Key"].startswith("fleetkeel:journal-")
            },
        }

    def states(self):
        return {name: self.state(name) for name in ("blue", "green")}

    def watch_capacity(self):
        self.sandbox.now()
        self.lowest, self.highest = self.in_service.total(), self.running

    def _observe(self, event):
        change = (event.new_state == "InService") - (event.old_state == "InService")
        self.in_service[event.group] += change * event.weight
        self.running += (_runs(event.new_state) - _runs(event.old_state)) * event.weight
        self.highest = max(self.highest, self.running)
        if self.lowest is not None:
            self.lowest = min(self.lowest, self.in_service.total())

    def kill_after(self, writes):
        self._writes_left = writes

    def _count_call(self, **_):
        call = self.sandbox.calls[-1]
        tags = call.params.get("Tags", ())
        # Renewing a lease leaves nothing new behind, but taking one does.
        renews = len(tags) == 1 and re.match(r"(?!1@|2@)\d+@", tags[0].get("Value", ""))
        if self._writes_left and call.is_write and not renews:
            self._writes_left -= 1
            if not self._writes_left:
                raise Killed

    def when(self, condition, action):
        """Runs `action` once, at the first event of the move for which `condition` holds."""
        self._trigger = (condition, action)

    _trigger = None

    def _report(self, event):
        self.events.append(event)
        if self._trigger and self._trigger[0](event):
            action, self._trigger = self._trigger[1], None
            action()

    def shift(self, blue="blue", green="green", *, rollback=False, cluster=None, **options):
        options = Options(**{"step": HALVES, "batch": HALVES, "patience_seconds": 120, **options})
        request = Request(blue, green, cluster, rollback, options)
        return shift(self.aws, request, self._report, f"runner{next(self._runners)}")

    def roll(self, *names, cluster=None, everything=False, abandon=False, tags=(), **options):
        parallel = options.pop("parallel", None)
        options = Options(**{"patience_seconds": 120, **options})
        names = names or (() if tags else ("blue",))
        request = RollRequest(names, cluster, everything, abandon, options, tags, parallel)
        return roll(self.aws, request, self._report, f"runner{next(self._runners)}")

    def drain(self, *sources, node_pool=None, **options):
        options = Options(**{"batch": HALVES, "patience_seconds": 600, **options})
        request = DrainRequest(sources or ("blue",), node_pool, "", options)
        return drain(self.aws, request, self._report, f"runner{next(self._runners)}")

    def resume(self, *names, cluster=None, **overrides):
        """From a process that knows nothing of the one that began the move."""
        request = ResumeRequest(names, cluster, Options(**overrides))
        return resume(self.connect(), request, self._report, f"runner{next(self._runners)}")

    def time_limit(self, seconds):
        return TimeLimit(self.clock.now(), seconds)

    def use_version(self, name, version):
        template = {"LaunchTemplateId": self.sandbox.launch_template(), "Version": str(version)}
        self.call("UpdateAutoScalingGroup", name, LaunchTemplate=template)

    def new_version(self, *names):
        version = self.sandbox.launch_template_version()
        for name in names or ("blue",):
            self.use_version(name, version)

    def versions(self, name="blue"):
        instances = self.sandbox.group(name)["Instances"]
        return dict(Counter(each["LaunchTemplate"]["Version"] for each in instances))

    def fewest_healthy(self, arn, since):
        self.sandbox.now()
        events = [e for e in self.sandbox.target_events if e.target_group == arn and e.time > since]
        return min([len(self.sandbox.healthy_targets(arn)), *(each.healthy for each in events)])

    @property
    def warnings(self):
        return {each.summary: each.detail for each in self.events if isinstance(each, Problem)}

    def retire(self, name, lineage="workers", drain=None, timeout=600, aws=None, **more):
        aws = aws or self.aws
        return handover.retire(
            aws,
            aws.groups.read(name),
            lineage=lineage,
            drain=drain,
            timeout_seconds=timeout,
            **more,
        )

    def writes(self, action):
        return [call for call in self.sandbox.writes() if call.action == action]


def _runs(state):
    return bool(state) and state != "Terminated" and not state.startswith("Warmed")


def pair(size=4, **timing):
    """Blue as an autoscaled, load-balanced group with a quirk of its owner's; green empty."""
    world = World(**timing)
    world.web = world.sandbox.target_group()
    world.add("blue", size, low=2, high=50, tags=DISCOVERY, TargetGroupARNs=[world.web])
    world.call("SuspendProcesses", "blue", ScalingProcesses=["AZRebalance"])
    world.add("green", high=60)
    world.watch_capacity()
    return world


def step(name):
    return lambda event: getattr(event, "step", None) == name


def change(words):
    return lambda event: isinstance(event, Changed) and words in event.description


def kill():
    raise Killed


def summaries(caught):
    return [problem.summary for problem in caught.value.problems if not problem.warning]

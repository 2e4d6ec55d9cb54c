"""A sandbox on a stepped clock, with short ways to make and read a group."""

from collections import Counter

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from fleetkeel.sandbox import Sandbox, SteppedClock

BOOT = 30
LAUNCHING = "autoscaling:EC2_INSTANCE_LAUNCHING"
TERMINATING = "autoscaling:EC2_INSTANCE_TERMINATING"
NAME = {"AutoScalingGroupName": "workers"}
DISCOVERY = [
    {"Key": f"k8s.io/cluster-autoscaler/{key}", "Value": "false"} for key in ("enabled", "c")
]
_SESSION = boto3.Session("AKIAFLEETKEELSANDBOX", "sandbox", region_name="us-east-1")


def hook(name="join", transition=LAUNCHING, **more):
    return {"LifecycleHookName": name, "LifecycleTransition": transition, **more}


def refused(text):
    return pytest.raises(ClientError, match=text)


def user_client(sandbox, service="autoscaling"):
    """A client as the code under test would have, without retries."""
    sandbox.connect(_SESSION)
    return _SESSION.client(service, config=Config(retries={"total_max_attempts": 1}))


class Fleet:
    def __init__(self, **options):
        self.clock = SteppedClock()
        self.sandbox = Sandbox(self.clock, **{"boot_seconds": BOOT, **options})
        self.faults = self.sandbox.faults
        self.api = self.sandbox.client("autoscaling")
        self.template = self.sandbox.launch_template()

    def spec(self, version="1"):
        return {"LaunchTemplateId": self.template, "Version": version}

    def mixed(self, overrides, **distribution):
        template = {"LaunchTemplateSpecification": self.spec(), "Overrides": overrides}
        return {"LaunchTemplate": template, "InstancesDistribution": distribution}

    def create(self, size=3, wait=BOOT, **params):
        if not {"MixedInstancesPolicy", "LaunchConfigurationName"} & set(params):
            params.setdefault("LaunchTemplate", self.spec())
        sizes = {"MinSize": 0, "MaxSize": 100, "DesiredCapacity": size}
        place = {"VPCZoneIdentifier": ",".join(self.sandbox.subnets())}
        self.api.create_auto_scaling_group(**{**NAME, **sizes, **place, **params})
        self.clock.advance(wait)

    def update(self, **params):
        self.api.update_auto_scaling_group(**NAME, **params)

    def group(self):
        found = self.api.describe_auto_scaling_groups(AutoScalingGroupNames=["workers"])
        return next(iter(found["AutoScalingGroups"]), None)

    def ids(self):
        return [each["InstanceId"] for each in self.group()["Instances"]]

    def count(self, field):
        return Counter(each[field] for each in self.group()["Instances"])

    def states(self):
        return self.count("LifecycleState")

    def versions(self):
        return Counter(each["LaunchTemplate"]["Version"] for each in self.group()["Instances"])

    def activities(self, status):
        filters = [{"Name": "Status", "Values": [status]}]
        return self.api.describe_scaling_activities(**NAME, Filters=filters)["Activities"]

    def terminate(self, instance_id, decrement=True):
        return self.api.terminate_instance_in_auto_scaling_group(
            InstanceId=instance_id, ShouldDecrementDesiredCapacity=decrement
        )

    def history(self, instance_id):
        events = self.sandbox.instance_events
        return [each.new_state for each in events if each.instance_id == instance_id]

    def serving_range(self, since):
        """The fewest and the most instances in service since that time."""
        serving, seen = 0, []
        for event in self.sandbox.instance_events:
            serving += (event.new_state == "InService") - (event.old_state == "InService")
            if event.time > since:
                seen.append(serving)
        return min(seen), max(seen)

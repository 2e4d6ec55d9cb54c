"""A group under the simulation's checks, to which a test writes in the product's name."""

from contextlib import suppress
from dataclasses import replace

from devtools.driver import Plan
from devtools.simulation.account import Account
from devtools.simulation.checks.base import Run
from devtools.simulation.checks.checker import Checker, Failed
from devtools.simulation.configs import Config
from devtools.simulation.history import History

CONFIG = Config("a", desired=4, policy={"min_ready_percent": 100})


class Scene:
    def __init__(self, config=CONFIG, has_cluster=False, answers=(), zones=1):
        self.account = Account(0, has_cluster=has_cluster, answers=answers)
        self._subnets = ",".join(self.account.subnets[:zones])
        self.history = History(self.account.clock)
        self.checker = Checker(self.account, self.history)
        self.create("a", 4, config)
        self.account.clock.advance(60)

    def create(self, name, size, config=CONFIG, fleet=""):
        run = Run("apply", config, Plan(action="create"), fleet=fleet, result="succeeded")
        self.checker.begin(run)
        self.call(
            "CreateAutoScalingGroup",
            name,
            MinSize=0,
            MaxSize=8,
            DesiredCapacity=size,
            LaunchTemplate={"LaunchTemplateId": self.account.template, "Version": "1"},
            VPCZoneIdentifier=self._subnets,
        )
        self.end(run)

    def begin_update(self, desired, shown):
        prior, planned = ({"live_capacity": each} for each in shown)
        plan = Plan(action="update", prior=prior, planned=planned)
        self.checker.begin(Run("apply", replace(CONFIG, desired=desired), plan, updates="a"))

    def call(self, action, name="a", caller="user", **params):
        self.account.sandbox.call(action, caller, AutoScalingGroupName=name, **params)

    def resize(self, size, caller="user"):
        self.call("UpdateAutoScalingGroup", caller=caller, DesiredCapacity=size)

    def end_instance(self, instance_id, caller="user", decrement=False):
        self.account.sandbox.call(
            "TerminateInstanceInAutoScalingGroup",
            caller,
            InstanceId=instance_id,
            ShouldDecrementDesiredCapacity=decrement,
        )

    def end(self, *runs):
        with suppress(Failed):
            self.checker.end(*runs)

    @property
    def objections(self):
        return [violation.check for violation in self.checker.violations]

    @property
    def first_fault(self):
        return self.checker.violations[0].detail

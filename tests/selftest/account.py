"""A sandbox with someone else's fleet in it, and self-tests that run against it in process."""

from fleetkeel.aws.client.connection import Settings
from fleetkeel.aws.client.region import Region
from fleetkeel.aws.client.session import Session
from fleetkeel.sandbox import Sandbox, SteppedClock
from fleetkeel.selftest import cleaning, run
from fleetkeel.selftest.site import Wishes
from fleetkeel.selftest.turns import Turns

REGION = "us-east-1"
EKS = ("scratch", "system")
# Each has half of what marks a thing as a self-test's.
NAMESAKE = f"{cleaning.prefix('abcdef')}1"
TAGGED = {"Key": cleaning.TAG, "Value": "abcdef"}


class Account:
    def __init__(self, **options):
        self.clock = SteppedClock()
        self.sandbox = sandbox = Sandbox(self.clock, 30, **options)
        settings = Settings(REGION, access_key="x", secret_key="x", variables={"max_attempts": 1})
        self.session = Session(settings, self.clock)
        sandbox.connect(self.session.botocore)
        sandbox.node_group(*EKS, min_size=0, desired_size=0)
        sandbox.target_group(NAMESAKE, listener=False)
        for name, tags in ((NAMESAKE, []), ("workers", [TAGGED])):
            sandbox.call(
                "CreateAutoScalingGroup",
                AutoScalingGroupName=name,
                MinSize=0,
                MaxSize=1,
                LaunchTemplate={"LaunchTemplateId": sandbox.launch_template(NAMESAKE)},
                VPCZoneIdentifier=sandbox.subnets()[0],
                Tags=tags,
            )
        self.rules = []
        self.at_first = self.everything()

    def everything(self):
        client = self.sandbox.client
        groups = self.sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
        return {
            "groups": groups,
            "templates": client("ec2").describe_launch_templates()["LaunchTemplates"],
            "target groups": client("elbv2").describe_target_groups()["TargetGroups"],
            "node groups": client("eks").list_nodegroups(clusterName=EKS[0])["nodegroups"],
        }

    def heal(self):
        """Ends every fault, switch and callback."""
        self.sandbox.faults.clear()
        for name in list(self.sandbox.switches.on):
            self.sandbox.switches.turn(name, on=False)
        while self.rules:
            self.rules.pop().cancel()

    def region(self, clock=None, name=REGION):
        return Region(name, self.session, clock or self.clock)

    def selftest(self, *only, launch=0, region=REGION, **wishes):
        self.turns = Turns(self.clock)
        aws = self.region(self.turns, region)
        self.plan = run.plan(aws, run.Request(launch, only, Wishes(**wishes)))
        return run.perform(aws, self.turns, self.plan)

    def clean(self):
        aws = self.region()
        found, problems = cleaning.survey(aws, cleaning.KINDS)
        return problems + (cleaning.after_kill(aws, found) if found else [])


def by_verdict(outcome, verdict):
    return {each.probe.name: each.detail for each in outcome.results if each.verdict == verdict}

"""A whole run, and each probe under the answer that it does not expect."""

import json
import re
from fnmatch import fnmatchcase

import pytest

from devtools.toolchain import ROOT
from fleetkeel.sandbox import SWITCHES
from fleetkeel.selftest import cleaning, report
from fleetkeel.selftest.probes import ALL, GUESSES
from tests.selftest.account import EKS, NAMESAKE, by_verdict

# AWS checks these on behalf of other calls.
CHECKED_BESIDES = {
    "ec2:CreateTags",
    "ec2:RunInstances",
    "eks:TagResource",
    "elasticloadbalancing:AddTags",
    "iam:CreateServiceLinkedRole",
    "iam:GetRole",
    "iam:ListAttachedRolePolicies",
    "iam:PassRole",
}


def resources(call, owners):
    """The ARNs that IAM would judge the call by, as far as the policy tells them apart."""
    params, arn = call.params, f"arn:aws:{call.permission.partition(':')[0]}:us-east-1:1:"
    if call.service == "autoscaling" and call.is_write:
        names = [tag["ResourceId"] for tag in params.get("Tags", ()) if "ResourceId" in tag]
        names = names or [params.get("AutoScalingGroupName") or owners[params["InstanceId"]]]
        return [f"{arn}autoScalingGroup:id:autoScalingGroupName/{name}" for name in names]
    if call.service == "elbv2" and call.is_write:
        return [params.get("TargetGroupArn") or f"{arn}targetgroup/{params['Name']}/id"]
    if call.service == "ssm":
        return [f"{arn}parameter{name}" for name in params["Names"]]
    if "nodegroupName" in params:
        return [f"{arn}nodegroup/{EKS[0]}/{params['nodegroupName']}/id"]
    return ["*"]


def grants():
    page = (ROOT / "docs/reference/selftest.md").read_text()
    for statement in json.loads(page.split("```json")[1].split("```")[0])["Statement"]:
        patterns = statement["Resource"]
        for action in statement["Action"]:
            yield action, [patterns] if isinstance(patterns, str) else patterns


def check_policy(sandbox):
    owners, used = {event.instance_id: event.group for event in sandbox.instance_events}, set()
    # By STS's API reference, GetCallerIdentity needs no permission.
    calls = (*sandbox.reads(), *sandbox.writes())
    for call in (each for each in calls if each.permission != "sts:GetCallerIdentity"):
        for arn in resources(call, owners):
            allowing = {
                action
                for action, patterns in grants()
                if fnmatchcase(call.permission, action)
                and any(fnmatchcase(arn, each) for each in patterns)
            }
            assert allowing, (call.permission, arn)
            used |= allowing
    assert {action for action, _ in grants()} - used == CHECKED_BESIDES


def most_at_once(events):
    running, most = set(), 0
    for event in events:
        is_running = event.new_state.startswith(("Pending", "InService"))
        (running.add if is_running else running.discard)(event.instance_id)
        most = max(most, len(running))
    return most


def test_a_whole_run_passes_within_its_policy_its_instances_and_ten_minutes(account):
    sandbox, start = account.sandbox, account.clock.now()
    earlier = len(sandbox.instance_events)
    outcome = account.selftest(launch=2, node_group=EKS)
    assert by_verdict(outcome, "mismatch") | by_verdict(outcome, "not run") == {}
    assert (len(outcome.results), report.exit_code(outcome)) == (len(ALL), 0)
    assert account.clock.now() - start < 600
    assert 4 < most_at_once(sandbox.instance_events[earlier:]) <= account.plan.most_instances <= 12
    check_policy(sandbox)
    theirs = [NAMESAKE, "workers", EKS[1], sandbox.launch_template(NAMESAKE)]
    assert [w for w in sandbox.writes() if any(name in str(w.params) for name in theirs)] == []


def test_by_default_nothing_is_asked_to_launch_and_the_rest_is_not_run(account):
    earlier = len(account.sandbox.instance_events)
    outcome = account.selftest()
    assert report.exit_code(outcome) == 0
    assert account.sandbox.instance_events[earlier:] == []
    writes = account.sandbox.writes()
    assert not any(w.params.get("DesiredCapacity") or w.params.get("MinSize") for w in writes)
    unrun = by_verdict(outcome, "not run")
    assert unrun.keys() == {each.name for each in ALL if each.launches or each.needs_eks}
    assert unrun["roll"] == "It needs --launch N."


def test_every_switch_has_a_probe_and_every_guess_a_switch():
    assert sorted(each.name for each in GUESSES) == sorted(SWITCHES)


@pytest.mark.parametrize("switch", SWITCHES)
def test_a_switch_makes_its_probe_mismatch(account, switch):
    account.sandbox.switches.turn(switch, on=True)
    outcome = account.selftest(switch, launch=1, node_group=EKS)
    (result,) = outcome.results
    assert (result.verdict, report.exit_code(outcome)) == ("mismatch", 1), result.detail
    assert "could not read" not in result.detail


def test_a_roll_that_loses_capacity_is_a_mismatch(account):
    sandbox = account.sandbox

    def lose_the_old_instance(_):
        groups = sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
        (instance,) = (each for group in groups for each in group["Instances"])
        sandbox.call(
            "TerminateInstanceInAutoScalingGroup",
            InstanceId=instance["InstanceId"],
            ShouldDecrementDesiredCapacity=False,
        )

    account.rules.append(sandbox.after("CreateLaunchTemplateVersion", lose_the_old_instance))
    outcome = account.selftest("roll", "shift", launch=1)
    assert "fewer than 0 in service" in by_verdict(outcome, "mismatch")["roll"]
    assert by_verdict(outcome, "not run") == {"shift": "It needs roll to pass first."}


def test_a_request_of_the_engines_that_aws_refuses_is_a_mismatch(account):
    account.sandbox.faults.fail("PutLifecycleHook", "ValidationError", "No such hook.")
    assert "No such hook" in by_verdict(account.selftest("create", launch=1), "mismatch")["create"]


@pytest.mark.parametrize(
    ("probe", "trouble", "remedy"),
    [
        (
            "empty-hook-target-refused",
            lambda f: f.deny("PutLifecycleHook"),
            "docs/reference/selftest.md",
        ),
        (
            "busy-delete-is-invalid",
            lambda f: f.deny("UpdateAutoScalingGroup"),
            "docs/reference/selftest.md",
        ),
        ("create", lambda f: f.deny("PutLifecycleHook"), "autoscaling:PutLifecycleHook"),
        ("create", lambda f: f.deny("GetParameters"), "ssm:GetParameters"),
        ("create", lambda f: f.deny("CreateLaunchTemplate"), "ec2:CreateLaunchTemplate"),
        ("traffic-sources-not-in-arns", lambda f: f.deny("elasticloadbalancing:*"), "Allow that"),
        ("create", lambda f: f.instance_quota(vcpus=1), "Raise that quota"),
        ("launches-listed-late", lambda f: f.instance_quota(instances=0), "Raise that quota"),
        ("create", lambda f: f.fail_launches("It is not eligible for Free Tier."), "t3.micro"),
        ("create", lambda f: f.fail_launches("The image is broken."), "broken.*--image"),
        ("hook-update-resets", lambda f: f.throttle("Put*", None), "throttling"),
    ],
)
def test_an_obstacle_is_reported_as_not_run_with_its_remedy(account, probe, trouble, remedy):
    trouble(account.sandbox.faults)
    outcome = account.selftest(probe, launch=1)
    assert re.search(remedy, by_verdict(outcome, "not run")[probe], re.DOTALL)
    assert report.exit_code(outcome) == 3


def test_a_quota_is_not_taken_for_the_refusal_that_a_probe_expects(account):
    def fill_the_quota(_):
        account.sandbox.faults.fail("CreateAutoScalingGroup", "LimitExceeded", "Only 500 groups.")

    account.rules.append(account.sandbox.after("DeleteAutoScalingGroup", fill_the_quota))
    (result,) = account.selftest("max-below-base-accepted").results
    assert (result.verdict, "Raise that quota" in result.detail) == ("not run", True)


@pytest.mark.parametrize(
    ("wishes", "remedy"),
    [
        ({"subnets": ["subnet-0123456789abcdef0"]}, "no subnet subnet-0123456789abcdef0"),
        ({"instance_type": "t3.nanno"}, "does not offer t3.nanno"),
        ({"node_group": (EKS[0], "sistem")}, "sistem"),
    ],
)
def test_a_wrong_place_writes_nothing(account, wishes, remedy):
    outcome = account.selftest(**wishes)
    assert remedy in by_verdict(outcome, "not run")["hook-update-resets"]
    assert (report.exit_code(outcome), account.sandbox.writes()) == (3, [])


def test_a_region_without_a_default_vpc_needs_a_subnet(account):
    region = "eu-north-1"
    ec2 = account.sandbox.client("ec2", region)
    for each in ec2.describe_subnets()["Subnets"]:
        ec2.delete_subnet(SubnetId=each["SubnetId"])
    names = ("hook-update-resets", "zones-rebalanced-at-once")
    (reason,) = {*by_verdict(account.selftest(names[0], region=region), "not run").values()}
    assert re.search("no default VPC.*--subnet", reason)

    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    made = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24", AvailabilityZone=f"{region}b")
    outcome = account.selftest(
        *names, launch=1, region=region, subnets=[made["Subnet"]["SubnetId"]]
    )
    assert [*by_verdict(outcome, "passed")] == [names[0]]
    assert "Repeat --subnet" in by_verdict(outcome, "not run")[names[1]]


def test_the_type_is_one_that_the_zone_offers_and_the_image_fits_it(account):
    account.selftest("roll", subnets=account.sandbox.subnets(6)[4:5])
    old_zone = account.plan.site
    assert (old_zone.zone, old_zone.instance_type) == ("us-east-1e", "t2.nano")
    account.selftest("roll", instance_type="t4g.nano")
    assert account.plan.site.image != old_zone.image
    assert account.sandbox.reads("ssm")[-1].params["Names"][0].endswith("arm64")


def test_the_report_names_no_account_or_caller(account):
    account.sandbox.faults.deny("PutLifecycleHook")
    outcome = account.selftest("hook-update-resets")
    assert "123456789012:user/sandbox" in outcome.results[0].detail
    text = json.dumps(report.document("us-east-1", account.plan, outcome))
    assert ("PutLifecycleHook" in text, re.findall("123456789012|user/", text)) == (True, [])
    said = "Account 123456789012 lacks subnet-0a1b2c3d. Encoded authorization failure message: xY_z"
    assert not re.search("1234|0a1b|xY_z", report.anonymous(said))


def test_names_fit_a_target_group():
    assert len(f"{cleaning.prefix('abcdef')}{10 * len(ALL)}") <= 32


@pytest.mark.parametrize(
    ("probe", "action"),
    [
        ("cleared-warm-up", "UpdateAutoScalingGroup"),
        ("tag-deleted-by-key", "DeleteTags"),
        ("detached-as-traffic-source", "DetachTrafficSources"),
    ],
)
def test_a_request_that_aws_refuses_is_a_mismatch(account, probe, action):
    account.sandbox.faults.fail(action, "ValidationError", "Not like that.")
    assert "Not like that" in by_verdict(account.selftest(probe), "mismatch")[probe]

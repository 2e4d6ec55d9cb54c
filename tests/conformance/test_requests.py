"""What the two providers send for the same configurations."""

from fnmatch import fnmatchcase

import pytest

from devtools import toolchain
from devtools.conformance import requests
from devtools.conformance.cases import CASES, STAGES
from devtools.conformance.facts import ABSENT
from devtools.conformance.requests import FIRST, SECOND, SENT

pytestmark = pytest.mark.conformance

ANY = object()
CREATE, UPDATE = "CreateAutoScalingGroup", "UpdateAutoScalingGroup"
# By the row of docs/contributing/inside-the-provider.md that gives its reason: the subject,
# theirs and ours.
ALLOWED = {
    "A group is created empty": [
        (f"{CREATE}.MinSize", ANY, 0),
        (f"{CREATE}.MaxSize", ANY, 0),
        (f"{CREATE}.MaxSize", 6, 1),  # Its On-Demand base.
        (f"{CREATE}.DesiredCapacity", ANY, ABSENT),
        (f"{CREATE}.LoadBalancerNames", ANY, ABSENT),
        (f"{CREATE}.TargetGroupARNs", ANY, ABSENT),
        (f"{CREATE}.TrafficSources.*", ANY, ABSENT),
        ("Attach*s", ABSENT, SENT),
        (UPDATE, ABSENT, SENT),
        (f"{UPDATE}.DesiredCapacity", ABSENT, 1),
        ("SuspendProcesses.ScalingProcesses", ANY, (["AZRebalance"], ["Launch"])),
    ],
    "A create carries the tag `fleetkeel:starting`": [
        (f"{CREATE}.Tags.fleetkeel:starting.*", ABSENT, ANY),
        ("DeleteTags", ABSENT, SENT),
    ],
    "A raise lifts the minimum and puts it back": [
        (f"{UPDATE}.DesiredCapacity", ANY, ABSENT),
        (f"{UPDATE}.MinSize", ABSENT, (2, 1)),
        (f"{UPDATE}.MinSize", 2, (5, 2)),
    ],
    "An update leaves out what has not changed": [
        (UPDATE, SENT, ABSENT),
        (f"{UPDATE}.NewInstancesProtectedFromScaleIn", False, ABSENT),
        (f"{UPDATE}.*.SpotMaxPrice", "", ABSENT),
    ],
    "New attachments come first": [
        ("DetachTrafficSources, AttachTrafficSources", FIRST, SECOND),
        (f"{UPDATE}, AttachLoadBalancerTargetGroups", FIRST, SECOND),
    ],
    "Everything is detached by `DetachTrafficSources`": [
        ("DetachLoadBalancer*s", SENT, ABSENT),
        ("DetachTrafficSources", ABSENT, SENT),
    ],
    "A tag is deleted by its key alone": [
        ("DeleteTags.Tags.*.Value", ANY, ABSENT),
        ("DeleteTags.Tags.*.PropagateAtLaunch", ANY, ABSENT),
    ],
    "A zero is sent": [
        (f"{CREATE}.DefaultCooldown", ABSENT, 0),
        (f"{CREATE}.DefaultInstanceWarmup", ABSENT, 0),
        ("PutWarmPool.MinSize", ABSENT, 0),
    ],
    "A warm-up is cleared with -1": [(f"{UPDATE}.DefaultInstanceWarmup", 0, -1)],
    "A unit is cleared with `units` and the On-Demand base": [
        (f"{UPDATE}.DesiredCapacityType", "", "units"),
        (f"{UPDATE}.*.OnDemandBaseCapacity", ABSENT, 0),
    ],
    "An omitted template version is not sent": [
        (f"{UPDATE}.LaunchTemplate.Version", "1", ABSENT),
    ],
}
RULES = [rule for rules in ALLOWED.values() for rule in rules]


def covers(rule, difference):
    subject, *values = rule
    pairs = zip(values, difference[1:], strict=True)
    return fnmatchcase(difference.subject, subject) and all(a is ANY or a == b for a, b in pairs)


def differences(theirs, ours):
    for stage in STAGES:
        applies = [each.stages[stage].apply for each in (theirs, ours)]
        for case in CASES:
            sent = (requests.about(each.state[case]["name"], each.writes) for each in applies)
            yield from ((case, stage, each) for each in requests.differences(*sent))


def test_requests_differ_exactly_where_they_are_meant_to(theirs, ours):
    found = list(differences(theirs, ours))
    assert [each for each in found if not any(covers(rule, each[-1]) for rule in RULES)] == []
    assert [rule for rule in RULES if not any(covers(rule, each[-1]) for each in found)] == []


def test_each_difference_is_documented():
    page = (toolchain.ROOT / "docs/contributing/inside-the-provider.md").read_text()
    assert [row for row in ALLOWED if f"\n| {row} |" not in page] == []

"""A provider block copied from hashicorp/aws leads to the same account, region and roles."""

import json
from dataclasses import dataclass

import pytest

from devtools.conformance import journey
from devtools.conformance.cases import tag
from devtools.conformance.stack import AWS, FLEETKEEL, Report, group
from fleetkeel.sandbox import Sandbox
from tests.conformance import provider_blocks
from tests.conformance.provider_blocks import ACCOUNTS, REGIONS

pytestmark = pytest.mark.conformance


@dataclass(frozen=True)
class Outcome:
    sandbox: Sandbox
    apply: Report

    def tags(self, alias):
        client = self.sandbox.client("autoscaling", REGIONS[alias], ACCOUNTS[alias])
        return {each["Key"]: each["Value"] for each in client.describe_tags()["Tags"]}

    def roles_assumed(self):
        calls = (call for call in self.sandbox.calls if call.action.startswith("AssumeRole"))
        return {json.dumps([call.action, call.params], sort_keys=True) for call in calls}


def declare(stack, provider):
    groups = {}
    for alias in ACCOUNTS:
        where = {"region": REGIONS[alias], "account": ACCOUNTS[alias]}
        body = {
            "provider": f"{provider}.{alias}",
            "launch_template": {"id": stack.sandbox.launch_template(**where)},
            "vpc_zone_identifier": stack.sandbox.subnets(**where),
            "tag": [tag("own", "yes")],
        }
        groups[alias] = group(alias, body)
    for name, text in provider_blocks.FILES.items():
        stack.workspace.write(text, name)
    blocks = provider_blocks.blocks(stack.sandbox.url).items()
    aliased = [{"alias": alias, **block} for alias, block in blocks]
    stack.declare(provider, groups, provider={provider: aliased})


@pytest.fixture(scope="session")
def outcomes(cli, tmp_path_factory):
    found = {}
    for provider in (AWS, FLEETKEEL):
        with journey.still_stack(tmp_path_factory.mktemp("blocks"), cli) as stack:
            for name in ("REGION", "DEFAULT_REGION", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
                del stack.workspace.environment[f"AWS_{name}"]
            declare(stack, provider)
            found[provider] = Outcome(stack.sandbox, stack.apply())
    return found


@pytest.mark.parametrize("alias", ACCOUNTS)
def test_the_group_lands_in_the_same_region_and_account(outcomes, alias):
    for outcome in outcomes.values():
        assert outcome.apply.state[alias]["arn"].split(":")[3:5] == [
            REGIONS[alias],
            ACCOUNTS[alias],
        ]


def test_roles_are_assumed_with_the_same_requests(outcomes):
    assert len(outcomes[AWS].roles_assumed()) == 4
    assert outcomes[FLEETKEEL].roles_assumed() == outcomes[AWS].roles_assumed()


def test_default_tags_reach_only_our_group(outcomes):
    assert outcomes[AWS].tags("keys") == {"own": "yes"}
    assert outcomes[FLEETKEEL].tags("keys") == {"own": "yes", "owner": "platform"}


def test_what_cannot_be_honoured_is_an_error(cli, tmp_path):
    settings = {
        **provider_blocks.REFUSED,
        "shared_config_files": ["one", "two"],
        "tag_policy_compliance": "error",
    }
    with journey.still_stack(tmp_path, cli) as stack:
        stack.declare(FLEETKEEL, {"one": group("one", {})}, provider={FLEETKEEL: settings})
        plan = stack.plan()
    assert plan.run.code == 1
    assert plan.run.text.count("Error: Unsupported provider setting") == len(settings)

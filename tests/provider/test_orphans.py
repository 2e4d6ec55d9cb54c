"""A create is killed, and saves no state. The next one takes its group over."""

import pytest

from fleetkeel.core.model import marks
from fleetkeel.engine.status.groups import survey
from tests.engine.world import Killed, kill
from tests.provider.fleet import LINEAGE, Fleet, launch_hook, replace, sizes, tag

PREFIXED = {"name": None, "name_prefix": "w-"}


def kill_create(fleet, after="UpdateAutoScalingGroup"):
    """Returns the orphan's name."""
    before = set(sizes(fleet.sandbox))
    fleet.sandbox.after(after, lambda _: kill())
    with pytest.raises(Killed):
        fleet.try_apply()
    fleet.clock.advance(60)
    (orphan,) = set(sizes(fleet.sandbox)) - before
    return orphan


def ended(sandbox):
    return [each.instance_id for each in sandbox.instance_events if each.is_stop]


def twin(fleet):
    """The same configuration in another state."""
    other = Fleet(fleet.sandbox)
    other.config = fleet.config
    return other


@pytest.mark.parametrize("naming", [{}, PREFIXED, {"name": None}], ids=["name", "prefix", "none"])
@pytest.mark.parametrize(
    "after",
    [
        "CreateAutoScalingGroup",
        "PutLifecycleHook",
        "AttachLoadBalancerTargetGroups",
        "UpdateAutoScalingGroup",
    ],
)
def test_the_next_apply_finishes_the_create(fleet, sandbox, naming, after):
    hook = launch_hook(default_result="CONTINUE", heartbeat_timeout=30)
    fleet.edit(**naming, target_group_arns=[sandbox.target_group()], initial_lifecycle_hook=[hook])
    orphan = kill_create(fleet, after)
    assert fleet.apply().summaries == [f"{orphan} will be taken over"]
    assert (fleet.name, sizes(sandbox), fleet.in_service) == (orphan, {orphan: 3}, 3)
    assert (list(fleet.tags), ended(sandbox), fleet.is_settled()) == ([marks.OWNER], [], True)
    assert not fleet.driver.destroy().failed
    assert sizes(sandbox) == {}


def test_status_names_the_orphan(fleet):
    kill_create(fleet)
    (found,) = survey(fleet.driver.context.aws("us-east-1"), []).groups
    assert (found.state, "a killed apply" in found.reasons[0]) == ("not ready", True)


def test_an_orphan_is_never_shrunk(fleet, sandbox):
    fleet.edit(**PREFIXED)
    orphan = kill_create(fleet)
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName=orphan, DesiredCapacity=9)
    fleet.apply(desired_capacity=2, wait_for_capacity_timeout="20m")
    assert (sizes(sandbox), ended(sandbox), fleet.is_settled()) == ({orphan: 9}, [], True)


def test_a_takeover_that_is_killed_is_taken_over(fleet, sandbox):
    fleet.edit(**PREFIXED)
    orphan = kill_create(fleet)
    for action in ("CreateOrUpdateTags", "DeleteTags"):
        sandbox.after(action, lambda _: kill())
        with pytest.raises(Killed):
            fleet.try_apply()
    fleet.apply()
    assert (sizes(sandbox), list(fleet.tags)) == ({orphan: 3}, [marks.OWNER])


def test_a_successor_that_was_killed_is_taken_over_and_handed_over_to(blue, sandbox):
    sandbox.after("UpdateAutoScalingGroup", lambda _: kill())
    with pytest.raises(Killed):
        replace(blue, name_prefix="green-")
    blue.driver.state, blue.driver.private = blue.driver.deposed.pop()
    (orphan,) = set(sizes(sandbox)) - {blue.name}
    assert not replace(blue).failed
    assert sizes(sandbox) == {orphan: 20}


@pytest.mark.parametrize(
    "edit", [{"tag": [tag("cluster", "staging")]}, {"max_size": 2, "desired_capacity": 2}]
)
def test_another_configurations_orphan_is_only_named(fleet, sandbox, edit):
    fleet.edit(**PREFIXED)
    orphan = kill_create(fleet)
    before = sandbox.group(orphan)
    assert fleet.apply(**edit).summaries == [f"{orphan} may be an orphan"]
    assert (fleet.name != orphan, sandbox.group(orphan)) == (True, before)


def test_a_create_that_outlives_terraform_leaves_its_group_to_the_next(fleet, sandbox, monkeypatch):
    fleet.edit(**PREFIXED)
    fleet.faults.fail_launches("No capacity.")
    abandoned = twin(fleet)
    with monkeypatch.context() as patch:
        patch.setattr("os.getppid", lambda: -1)
        assert abandoned.try_apply().failed
    fleet.faults.clear()
    (orphan,) = sizes(sandbox)
    fleet.apply()
    assert sizes(sandbox) == {orphan: 3}


@pytest.mark.parametrize("throttled_calls", [0, 12])
def test_a_tainted_group_is_no_orphan(fleet, sandbox, throttled_calls):
    fleet.faults.fail_launches("No capacity.")
    if throttled_calls:  # More than botocore retries by itself.
        fleet.faults.throttle("CreateOrUpdateTags", throttled_calls)
    assert fleet.try_apply(**PREFIXED).failed
    fleet.faults.clear()
    assert fleet.plan().problems == []
    other = twin(fleet)
    other.apply()
    assert other.name != fleet.name


def test_a_running_create_deletes_a_claim(fleet, sandbox):
    sandbox.after("UpdateAutoScalingGroup", lambda _: fleet.tag_by_hand(marks.CLAIM, "rival"))
    fleet.apply()
    assert fleet.tags == {}


@pytest.mark.parametrize("naming", [{}, PREFIXED], ids=["name", "prefix"])
def test_a_group_whose_create_deletes_the_claim_is_left_alone(fleet, sandbox, naming):
    fleet.edit(**naming)
    running = kill_create(fleet)
    before = sandbox.group(running)
    claim = {"ResourceId": running, "ResourceType": "auto-scaling-group", "Key": marks.CLAIM}
    sandbox.after("CreateOrUpdateTags", lambda _: sandbox.call("DeleteTags", Tags=[claim]))
    outcome = fleet.try_apply()
    assert sandbox.group(running) == before
    assert len(sizes(sandbox)) == (2 if naming else 1)
    assert ("The name is taken" in outcome.summaries) == (not naming)


def test_a_stalled_create_finds_that_it_has_lost_its_group(fleet, sandbox):
    fleet.edit(**PREFIXED)
    other = twin(fleet)
    sandbox.after("UpdateAutoScalingGroup", lambda _: other.apply())
    assert fleet.try_apply().failed
    assert not fleet.driver.destroy().failed
    assert (sizes(sandbox), list(other.tags)) == ({other.name: 3}, [marks.OWNER])


@pytest.mark.parametrize("policy", [{}, LINEAGE])
@pytest.mark.parametrize("cause", ["unreported failure", "import"])
def test_a_state_that_holds_an_unfinished_group_never_destroys_what_replaced_it(
    fleet, sandbox, policy, cause
):
    fleet.edit(policy, **PREFIXED)
    if cause == "import":
        fleet.driver.import_(kill_create(fleet))
        fleet.apply()
    else:  # As when the credentials expire.
        sandbox.after("UpdateAutoScalingGroup", lambda _: fleet.faults.deny("*"))
        assert fleet.try_apply().failed
        fleet.faults.clear()
    outcome = fleet.driver.apply(fleet.config, force_replace=True, create_before_destroy=True)
    assert not outcome.failed, outcome.text
    assert (sizes(sandbox), ended(sandbox), fleet.driver.deposed) == ({fleet.name: 3}, [], [])

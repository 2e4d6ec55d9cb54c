"""The plan that follows a move which an apply began and `resume` finished."""

import pytest

from fleetkeel.core.model import marks
from fleetkeel.core.moves.options import ResumeRequest, RollRequest
from fleetkeel.core.moves.time_limit import TITLE
from fleetkeel.engine.moves import leases
from fleetkeel.engine.moves.resume import resume
from fleetkeel.engine.moves.roll import roll
from tests.engine.world import Killed, kill
from tests.provider.fleet import tag
from tests.provider.test_draining import (
    DRAIN,
    TERMINATE,
    assert_unharmed,
    cluster,
    version,
    versions,
)

__all__ = ["cluster"]


def aws(fleet):
    return fleet.driver.context.aws("us-east-1")


def killed(fleet, work):
    fleet.sandbox.after(TERMINATE, lambda _: kill())
    with pytest.raises(Killed):
        work()
    fleet.clock.sleep(leases.LONG_DEAD_SECONDS)


def instances(fleet):
    return {each["InstanceId"] for each in fleet.group["Instances"]}


def new_version(fleet):
    return {"launch_template": version(fleet, 2)}


def new_tag(fleet):
    fleet.apply(instance_refresh=[{"strategy": "Rolling", "triggers": ["tag"]}])
    return {"tag": [tag("team", "a", True)]}


def new_latest(fleet):
    fleet.apply(launch_template=version(fleet, "$Latest"))
    fleet.sandbox.launch_template_version()
    return {}


@pytest.mark.parametrize("edit", [new_version, new_tag, new_latest])
def test_after_a_killed_roll_is_resumed_no_plan_rolls_again(fleet, cluster, edit):
    edits = edit(fleet)
    old = instances(fleet)
    killed(fleet, lambda: fleet.apply(**edits))
    resume(aws(fleet), ResumeRequest())
    new = instances(fleet)
    plan = fleet.plan()
    # The state does not know yet that the tag is this resource's own.
    action = "update" if edit is new_tag else "none"
    assert (old & new, len(new), plan.action, plan.text) == (set(), 9, action, "")
    fleet.apply(health_check_grace_period=77)
    assert instances(fleet) == new
    assert_unharmed(fleet, cluster)


def test_a_timeout_pauses_with_every_pod_ready_and_resume_settles_it(fleet, cluster):
    fleet.apply(policy={**DRAIN, "timeout": "3m"})
    start, outcome = fleet.clock.now(), fleet.try_apply(**new_version(fleet))
    assert (outcome.failed, TITLE in outcome.summaries) == (True, True)
    assert ("`fleetkeel resume workers`" in outcome.text, fleet.clock.now() - start <= 180) == (
        True,
        True,
    )
    assert [cluster.workloads[name].ready for name in ("web", "db")] == [24, 3]
    resume(aws(fleet), ResumeRequest(["workers"]))
    assert (versions(fleet), fleet.is_settled()) == ({"2": 9}, True)


def test_reverting_to_what_the_state_still_has_rolls_back(fleet, cluster):
    killed(fleet, lambda: fleet.apply(**new_version(fleet)))
    resume(aws(fleet), ResumeRequest())
    fleet.apply(launch_template=version(fleet, 1))
    assert (versions(fleet), marks.ROLLED in fleet.tags) == ({"1": 9}, False)
    assert_unharmed(fleet, cluster)


def test_a_version_that_is_published_afterwards_is_still_rolled_out(fleet, cluster):
    new_latest(fleet)
    killed(fleet, fleet.apply)
    resume(aws(fleet), ResumeRequest())
    fleet.apply()
    latest = fleet.sandbox.launch_template_version()
    fleet.apply()
    assert versions(fleet) == {str(latest): 9}


def test_a_killed_cut_is_finished_with_its_new_bounds(fleet, cluster):
    killed(fleet, lambda: fleet.apply(desired_capacity=4, min_size=2, max_size=6))
    assert resume(aws(fleet), ResumeRequest()).summary == "Scaled workers in to 4."
    assert (fleet.group["MinSize"], fleet.desired, fleet.group["MaxSize"]) == (2, 4, 6)
    kept, plan = instances(fleet), fleet.plan()
    assert (plan.capacity, plan.summaries) == ((4, 4), [])
    fleet.apply(min_size=1)
    assert instances(fleet) == kept
    assert_unharmed(fleet, cluster)


def test_a_killed_handover_is_finished_and_the_next_apply_only_deletes(fleet, cluster):
    config = fleet.edit(name="next")
    killed(fleet, lambda: fleet.driver.apply(config, create_before_destroy=True))
    assert "workers has handed over to next" in resume(aws(fleet), ResumeRequest()).summary
    moved = len(cluster.record.removed)
    fleet.apply()
    assert (fleet.sandbox.group("workers"), fleet.desired) == (None, 9)
    assert len(cluster.record.removed) == moved
    assert_unharmed(fleet, cluster)


def test_a_plan_names_a_commands_unfinished_roll_and_how_to_finish_it(fleet, cluster):
    killed(fleet, lambda: roll(aws(fleet), RollRequest(["workers"], "prod", everything=True)))
    plan = fleet.plan()
    assert (plan.action, plan.summaries) == ("none", ["A move is unfinished"])
    assert all(each in plan.text for each in ("by user/sandbox", "`fleetkeel resume workers`"))

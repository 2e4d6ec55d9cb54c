import pytest

from fleetkeel.core.values import UNKNOWN
from tests.provider.fleet import tag


def test_the_autoscalers_moves_give_an_empty_plan(fleet):
    fleet.apply()
    fleet.settle_at(45)
    plan = fleet.plan()
    assert (plan.action, plan.capacity, plan.problems) == ("none", (45, 45), [])


def test_another_edit_does_not_send_the_size(fleet):
    fleet.apply()
    fleet.settle_at(45)
    fleet.apply(max_size=400, health_check_grace_period=10)
    assert fleet.desired == 45
    assert "DesiredCapacity" not in fleet.sandbox.writes()[-1].params


@pytest.mark.parametrize(
    ("before", "live", "edit", "after", "warnings"),
    [
        (3, 45, {"desired_capacity": 50}, 50, []),
        (50, 45, {"desired_capacity": 20}, 20, ["The fleet will shrink"]),
        (50, 10, {"desired_capacity": 20}, 20, []),
        (3, 200, {"desired_capacity": 10}, 200, ["The fleet stays larger than configured"]),
        (3, 3, {"min_size": 10}, 10, []),
        (3, 45, {"min_size": 2, "max_size": 20}, 20, ["The fleet will shrink"]),
        (3, 3, {"min_size": 0, "desired_capacity": 0}, 0, ["The fleet will shrink"]),
        (None, 45, {"desired_capacity": 10}, 45, ["The fleet stays larger than configured"]),
        (3, 45, {"desired_capacity": None, "max_size": 99}, 45, []),
    ],
)
def test_an_edit_is_shown_and_applied_once(fleet, before, live, edit, after, warnings):
    fleet.apply(desired_capacity=before)
    fleet.settle_at(live)
    plan = fleet.plan(**edit)
    assert (plan.capacity, plan.summaries) == ((live, after), warnings)
    assert not fleet.driver.apply_plan(plan).failed
    assert fleet.desired == after
    assert fleet.group["MinSize"] == fleet.config["min_size"]
    fleet.settle_at(15)
    assert fleet.is_settled()


def test_the_advice_for_getting_an_exact_size_works(fleet):
    fleet.apply()
    fleet.settle_at(200)
    fleet.apply(desired_capacity=10)
    fleet.apply(policy={"shared": []})
    assert fleet.desired == 10
    fleet.settle_at(30)
    fleet.apply(policy={})
    assert fleet.desired == 30


@pytest.mark.parametrize("desired", [0, 301])
def test_an_edit_to_outside_the_bounds_is_a_plan_error(fleet, desired):
    fleet.apply()
    plan = fleet.plan(desired_capacity=desired)
    assert [(p.summary, p.path) for p in plan.problems] == [
        ("Size outside its bounds", ("desired_capacity",))
    ]


def test_bounds_cannot_pass_an_enforced_size(fleet):
    fleet.apply(policy={"shared": []})
    assert "Size outside its bounds" in fleet.plan(min_size=10).summaries


def test_a_saved_raise_leaves_a_fleet_that_has_outgrown_it(fleet):
    fleet.apply(desired_capacity=40)
    plan = fleet.plan(desired_capacity=44)
    fleet.settle_at(55)
    assert not fleet.driver.apply_plan(plan).failed
    assert fleet.desired == 55


def test_a_raise_cannot_undo_an_autoscaler_that_writes_just_before_it(fleet):
    fleet.apply(desired_capacity=40)
    fleet.sandbox.before("UpdateAutoScalingGroup", lambda _: fleet.autoscale(55))
    fleet.apply(desired_capacity=44)
    assert (fleet.desired, fleet.group["MinSize"]) == (55, 1)


def test_a_raise_that_dies_with_the_minimum_borrowed_is_repaired(fleet):
    fleet.apply()
    fleet.sandbox.after("UpdateAutoScalingGroup", lambda _: fleet.faults.deny("Update*"))
    assert fleet.try_apply(desired_capacity=9).failed
    fleet.faults.clear()
    fleet.apply()
    assert (fleet.desired, fleet.group["MinSize"]) == (9, 1)


@pytest.mark.parametrize(("live_at_apply", "is_refused"), [(50, False), (51, True)])
def test_a_saved_cut_may_deepen_by_a_tenth_of_the_fleet(fleet, live_at_apply, is_refused):
    fleet.apply(desired_capacity=45)
    plan = fleet.plan(desired_capacity=20, tag=[tag("new")])
    fleet.settle_at(live_at_apply)
    fleet.sandbox.calls.clear()
    outcome = fleet.driver.apply_plan(plan)
    assert outcome.summaries == ["The fleet has grown since the plan"] * is_refused
    assert (fleet.desired, not fleet.sandbox.writes()) == (51 if is_refused else 20, is_refused)


def test_a_lower_maximum_that_now_bites_is_refused(fleet):
    fleet.apply()
    plan = fleet.plan(max_size=20)
    fleet.settle_at(100)
    assert fleet.driver.apply_plan(plan).summaries == ["The fleet has grown since the plan"]


def test_drift_that_the_plan_did_not_show_waits_for_the_next_one(fleet):
    fleet.apply()
    plan = fleet.plan(tag=[tag("new")])
    fleet.by_hand("UpdateAutoScalingGroup", MaxSize=500, DesiredCapacity=400)
    assert not fleet.driver.apply_plan(plan).failed
    assert fleet.desired == 400
    assert fleet.plan().capacity == (400, 300)


@pytest.mark.parametrize(("desired", "is_refused"), [(80, False), (79, True)])
def test_max_scale_in_percent_limits_a_plan(fleet, desired, is_refused):
    fleet.apply(desired_capacity=100, policy={"max_scale_in_percent": 20})
    assert (
        "Scale-in over the limit" in fleet.plan(desired_capacity=desired).summaries
    ) == is_refused


def test_max_scale_in_percent_is_checked_again_at_apply(fleet):
    fleet.apply(desired_capacity=100, policy={"max_scale_in_percent": 20})
    plan = fleet.plan(desired_capacity=80)
    fleet.settle_at(102)
    assert fleet.driver.apply_plan(plan).summaries == ["Scale-in over the limit"]
    assert fleet.desired == 102


def test_shared_bounds_are_left_to_scheduled_actions_until_edited(fleet):
    fleet.apply(policy={"shared": ["min_size", "max_size", "desired_capacity"]})
    fleet.by_hand("UpdateAutoScalingGroup", MinSize=20, MaxSize=40)
    assert fleet.is_settled()
    assert "Invalid capacity range" in fleet.plan(min_size=50).summaries
    fleet.apply(min_size=2)
    assert (fleet.group["MinSize"], fleet.group["MaxSize"], fleet.desired) == (2, 40, 20)


def test_an_edit_whose_wait_fails_is_not_sent_again(fleet):
    fleet.apply()
    fleet.faults.fail_launches("No capacity.")
    assert fleet.try_apply(desired_capacity=10).failed
    fleet.autoscale(3)
    assert fleet.is_settled()


def test_an_edit_that_was_refused_is_sent_again(fleet):
    fleet.apply(desired_capacity=10)
    fleet.faults.deny("UpdateAutoScalingGroup", times=1)
    assert fleet.try_apply(desired_capacity=5).failed
    fleet.apply()
    assert fleet.desired == 5


def test_an_unknown_size_is_warned_of_and_then_applied(fleet):
    fleet.apply()
    plan = fleet.plan(desired_capacity=UNKNOWN)
    assert (plan.capacity, plan.summaries) == ((3, UNKNOWN), ["The size is not known yet"])
    assert not fleet.driver.apply_plan(plan, fleet.edit(desired_capacity=7)).failed
    assert fleet.desired == 7


def test_a_change_of_weights_is_warned_of(fleet):
    template = [{"launch_template_id": fleet.sandbox.launch_template()}]

    def mixed(weight):
        overrides = [{"instance_type": "m5.large", "weighted_capacity": weight}]
        return [
            {
                "launch_template": [
                    {"launch_template_specification": template, "override": overrides}
                ]
            }
        ]

    fleet.apply(launch_template=[], mixed_instances_policy=mixed(None))
    assert "The unit of capacity changes" in fleet.plan(mixed_instances_policy=mixed("4")).summaries


@pytest.mark.parametrize("mark", ["fleetkeel:retired", "fleetkeel:shift"])
def test_a_group_in_a_shifts_hands_is_not_grown_or_made_discoverable(fleet, mark):
    discovery = "k8s.io/cluster-autoscaler/enabled"
    fleet.apply(tag=[tag(discovery)])
    fleet.tag_by_hand(mark, "green")
    fleet.by_hand("UpdateAutoScalingGroup", MinSize=0, DesiredCapacity=0)
    fleet.untag_by_hand(discovery)
    assert fleet.is_settled()
    outcome = fleet.apply(desired_capacity=5, tag=[tag(discovery), tag("other")])
    assert outcome.summaries in (["The group is retired"], ["A move is unfinished"])
    assert (fleet.desired, set(fleet.tags)) == (0, {mark, "other"})


def test_an_edit_planned_during_a_shift_is_proposed_again_after_it(fleet):
    fleet.apply()
    fleet.tag_by_hand("fleetkeel:shift", "green")
    plan = fleet.plan(desired_capacity=5, tag=[tag("other")])
    fleet.untag_by_hand("fleetkeel:shift")
    assert not fleet.driver.apply_plan(plan).failed
    assert fleet.plan().capacity == (3, 5)


def test_a_busy_group_is_asked_again_and_gets_its_minimum_back(fleet):
    def be_busy(_):
        fleet.faults.fail("UpdateAutoScalingGroup", "ScalingActivityInProgress", "Busy.", times=3)

    fleet.apply()
    fleet.faults.fail("CreateOrUpdateTags", "ResourceInUse", "Busy.", times=3)
    fleet.sandbox.after("UpdateAutoScalingGroup", be_busy)
    fleet.apply(desired_capacity=9, tag=[tag("a")])
    assert (fleet.desired, fleet.group["MinSize"], fleet.tags) == (9, 1, {"a": ""})


@pytest.mark.parametrize(("edit", "moved_to"), [(5, 8), (15, 18)])
def test_a_size_whose_reply_was_lost_is_not_written_over_the_autoscalers(fleet, edit, moved_to):
    fleet.apply(desired_capacity=10)
    fleet.faults.lose_reply("UpdateAutoScalingGroup")
    fleet.sandbox.after("UpdateAutoScalingGroup", lambda _: fleet.autoscale(moved_to))
    fleet.apply(desired_capacity=edit)
    assert (fleet.desired, fleet.group["MinSize"]) == (moved_to, 1)


def test_a_throttled_cut_is_checked_again_before_each_attempt(fleet):
    fleet.apply(desired_capacity=10)
    fleet.faults.throttle("UpdateAutoScalingGroup", times=3)
    fleet.sandbox.at(1, lambda: fleet.autoscale(100))
    assert "The fleet has grown since the plan" in fleet.try_apply(max_size=20).summaries
    assert fleet.desired == 100


def test_a_saved_cut_is_held_to_its_plan_even_if_the_last_apply_could_not_read_the_group(fleet):
    fleet.apply(desired_capacity=4, max_size=40)
    denials = []
    fleet.sandbox.after(
        "UpdateAutoScalingGroup",
        lambda _: denials.append(fleet.faults.deny("DescribeAutoScalingGroups")),
    )
    outcome = fleet.driver.apply(fleet.edit(default_cooldown=7))
    assert "The group could not be read back" in outcome.summaries
    denials[0].cancel()
    plan = fleet.driver.plan(fleet.edit(desired_capacity=3), refresh=False)
    fleet.settle_at(30)
    outcome = fleet.driver.apply_plan(plan)
    assert (outcome.summaries, fleet.desired) == (["The fleet has grown since the plan"], 30)

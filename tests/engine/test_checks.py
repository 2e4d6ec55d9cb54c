import pytest

from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from tests.engine.world import DISCOVERY, Killed, World, kill, pair, step, summaries


def refused(world, *names, **arguments):
    writes = len(world.sandbox.writes())
    with pytest.raises(Refusal) as caught:
        world.shift(*names, **arguments)
    assert len(world.sandbox.writes()) == writes
    return caught


def test_unknown_groups_are_named_with_the_nearest_real_one():
    first, second = refused(pair(), "bleu", "gren").value.problems
    assert 'no group "bleu". Did you mean "blue"?' in first.detail
    assert 'no group "gren". Did you mean "green"?' in second.detail


@pytest.mark.parametrize("name", ["", "x" * 100_000, "blue\x00", "blue\r"])
def test_a_name_that_no_group_can_have_is_unknown(name):
    assert summaries(refused(pair(), name)) == ["Unknown group"]


def test_the_same_group_twice_is_refused():
    assert summaries(refused(pair(), "blue", "blue")) == ["Same group twice"]


def test_weights_do_not_compare_with_instances():
    world = pair()
    world.add("heavy", weight=4)
    assert 'counts instances and "heavy" counts weights' in str(
        refused(world, "blue", "heavy").value
    )


def test_vcpus_do_not_compare_with_instances():
    world = pair()
    needs = {"VCpuCount": {"Min": 2}, "MemoryMiB": {"Min": 1024}}
    template = {
        "LaunchTemplateSpecification": {"LaunchTemplateId": world.sandbox.launch_template()},
        "Overrides": [{"InstanceRequirements": needs}],
    }
    world.call(
        "UpdateAutoScalingGroup",
        "green",
        DesiredCapacityType="vcpu",
        MixedInstancesPolicy={"LaunchTemplate": template},
    )
    assert summaries(refused(world)) == ["Different capacity units"]


def test_every_blocker_is_listed_at_once():
    world = pair(6)
    first, second = world.ids("blue")[:2]
    world.call("EnterStandby", "blue", InstanceIds=[first], ShouldDecrementDesiredCapacity=True)
    world.call("SetInstanceProtection", "blue", InstanceIds=[second], ProtectedFromScaleIn=True)
    world.call("SuspendProcesses", "blue", ScalingProcesses=["Terminate"])
    world.call("StartInstanceRefresh", "blue")
    world.call("SuspendProcesses", "green", ScalingProcesses=["Launch"])
    world.call("UpdateAutoScalingGroup", "green", MaxSize=3)
    world.tag("green", {f"tag{number}": "" for number in range(25)})
    world.tag("green", {f"tag{number}": "" for number in range(25, 48)})
    assert sorted(summaries(refused(world, cluster="nowhere"))) == [
        "Instance refresh is running",
        "Instances are protected",
        "Instances in Standby",
        "Maximum is too small",
        "No room for the journal",
        "No usable kubeconfig",
        "Process is suspended",
        "Process is suspended",
    ]


def test_the_room_that_is_asked_for_is_enough_even_with_the_longest_names():
    world, blue, green = World(), "b" * 255, "g" * 255
    long_tags = {**DISCOVERY, f"k8s.io/cluster-autoscaler/{'c' * 100}": "é " * 128}
    targets = [world.sandbox.target_group(f"web{number}") for number in range(5)]
    world.add(blue, 2, tags=long_tags, TargetGroupARNs=targets)
    world.add(green)
    for name in (blue, green):
        for number in range(50 - len(world.tags(name))):
            world.tag(name, {f"tag{number}": ""})
    for name, problem in zip(
        (blue, green), refused(world, blue, green).value.problems, strict=True
    ):
        surplus = int(problem.detail.rpartition("Remove ")[2].rstrip("."))
        world.untag(name, [f"tag{number}" for number in range(surplus)])
    before = world.state(blue), world.state(green)
    world.shift(blue, green)
    world.shift(blue, green, rollback=True)
    assert (world.state(blue), world.state(green)) == before


def test_a_group_can_be_in_only_one_move():
    world = pair()
    world.add("third")
    world.when(step("grow"), kill)
    with pytest.raises(Killed):
        world.shift()
    for names in (("blue", "third"), ("third", "green"), ("green", "blue"), ("third", "blue")):
        assert "Finish it with `fleetkeel resume " in str(refused(world, *names).value)


def test_shifting_back_to_a_retired_group_points_to_the_rollback():
    world = pair()
    world.shift()
    assert "fleetkeel shift blue --rollback" in str(refused(world, "green", "blue").value)


def test_an_unknown_eks_cluster_is_refused():
    assert summaries(refused(pair(), cluster="eks:nowhere")) == ["Unknown cluster"]


@pytest.mark.parametrize("text", ["", "0", "0%", "-1", "101%", "1.5", "ten", "5 %", "٣"])
def test_an_amount_must_be_a_positive_number_or_percentage(text):
    with pytest.raises(ValueError, match="neither"):
        Amount.parse(text)


def test_a_prefix_suggests_the_group_that_has_it_and_never_the_other_one():
    world = World()
    for name in ("w-1.35-xyz0123456789", "w-1.36"):
        world.add(name)
    for typed in ("w-1.35", "w-1.53"):
        assert '"w-1.35-xyz0123456789"?' in str(refused(world, typed, "w-1.36").value)


def test_the_tags_that_aws_adds_leave_room_for_the_journal():
    world = pair()
    world.sandbox.aws_tags("blue", {f"aws:x:{number}": "" for number in range(48)})
    assert "Shifted" in world.shift().summary


def test_a_suggested_command_quotes_its_names():
    world = World()
    for name in ("it's", "a;b", "third"):
        world.add(name, 1)
    world.when(step("grow"), kill)
    with pytest.raises(Killed):
        world.shift("it's", "a;b")
    assert """shift 'it'"'"'s' --rollback""" in str(refused(world, "it's", "third").value)

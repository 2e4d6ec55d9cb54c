"""Shifts from and to EKS managed node groups."""

from itertools import count

import pytest

from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.moves.options import Amount
from fleetkeel.core.problems import Refusal
from fleetkeel.engine.moves import leases
from fleetkeel.sandbox import SWITCHES, Autoscaler
from tests.engine.test_guesses import unnamed_departures
from tests.engine.world import DISCOVERY, Killed, World, change, kill, step, summaries

BLUE, GREEN = "nodegroup:prod/blue", "nodegroup:prod/green"
AT_ONCE = {"step": Amount(4), "batch": Amount(4)}
KNOWN_TO_BE_SAFE = {
    "AttachLoadBalancerTargetGroups",
    "CreateOrUpdateTags",
    "DeleteTags",
    "DetachTrafficSources",
    "ResumeProcesses",
    "SetDesiredCapacity",
    "SuspendProcesses",
    "TerminateInstanceInAutoScalingGroup",
}


def add(world, written, low, high, size):
    """Returns the name of its Auto Scaling group."""
    if not written.startswith("nodegroup:"):
        world.add(written, size, low, high, tags=DISCOVERY)
        return written
    name = world.sandbox.node_group("prod", written.partition("/")[2], low, high, size)
    world.settle()
    return name


def pair(world, blue=BLUE, green=GREEN):
    """Blue was made at 2, and has been grown to 4 without EKS's copy showing it yet."""
    world.blue, world.green = add(world, blue, 2, 50, 2), add(world, green, 1, 60, 1)
    world.call("SetDesiredCapacity", world.blue, DesiredCapacity=4)
    world.settle()
    world.watch_capacity()
    world.since = len(world.sandbox.instance_events)
    return world


def states(world):
    return world.state(world.blue), world.state(world.green)


def as_eks_has_it(world, name):
    found = world.sandbox.client("eks").describe_nodegroup(clusterName="prod", nodegroupName=name)
    sizes = found["nodegroup"]["scalingConfig"]
    return found["nodegroup"]["status"], sizes["minSize"], sizes["maxSize"]


def assert_eks_was_respected(world):
    for call in world.sandbox.writes("autoscaling"):
        if call.params.get("AutoScalingGroupName", "").startswith("eks-"):
            assert call.action in KNOWN_TO_BE_SAFE
            assert call.params.get("ScalingProcesses", ["AZRebalance"]) == ["AZRebalance"]
    assert unnamed_departures(world, world.since) == set()


@pytest.mark.parametrize(
    ("blue", "green", "surge"),
    [(BLUE, GREEN, None), (BLUE, GREEN, Amount(1)), (BLUE, "green", None), ("blue", GREEN, None)],
)
def test_pods_move_in_any_pairing_and_back_with_nothing_left_to_eks(world, blue, green, surge):
    pair(world, blue, green).app("web", 8, unavailable=1)
    world.app("login", 1)
    before = states(world)

    outcome = world.shift(blue, green, surge=surge)
    assert outcome.summary == f"Shifted: {green} is at 4, and {blue} is retired."
    assert world.cluster.hosts() == {world.green}
    old, new = states(world)
    assert (old["sizes"], old["suspended"]) == ((0, 0, int(blue == BLUE)), [])
    assert DISCOVERY.keys().isdisjoint(old["tags"])
    assert (new["sizes"], world.marks(world.green)) == ((1, 4, 60), [])
    assert world.shift(blue, green).summary == f"{blue} has already been shifted to {green}."

    world.shift(blue, None, rollback=True, surge=surge)
    assert states(world) == before
    assert world.record.fewest_ready == {"web": 7, "login": 1}
    assert (world.record.ended_with_node, world.record.evicted_by_eks) == ([], [])
    assert world.node_marks() == set()
    assert_eks_was_respected(world)


@pytest.mark.parametrize(
    "switch",
    [
        *(each for each in SWITCHES if each.startswith("node-group-") and "hook" not in each),
        pytest.param("node-group-hook-holds-empty-nodes", marks=pytest.mark.slow),
        "batch-termination-refused",
        "launches-listed-late",
        "sizes-lag-tags",
    ],
)
def test_it_ends_alike_whatever_aws_answers(switch):
    world = pair(World(switches=[switch], update_seconds=12))
    world.call("SetDesiredCapacity", world.green, DesiredCapacity=2)
    world.settle()
    world.shift(BLUE, GREEN)
    old, new = states(world)
    assert (old["sizes"], old["instances"], new["sizes"]) == ((0, 0, 1), {}, (1, 4, 60))
    assert DISCOVERY.keys().isdisjoint(old["tags"])
    assert [as_eks_has_it(world, name) for name in ("blue", "green")] == [
        ("ACTIVE", 0, 1),
        ("ACTIVE", 1, 60),
    ]
    assert world.lowest >= 4
    assert_eks_was_respected(world)


def test_a_node_group_is_given_blues_target_groups_until_a_rollback():
    world = pair(World(), "blue")
    web = world.sandbox.target_group()
    world.call("AttachLoadBalancerTargetGroups", "blue", TargetGroupARNs=[web])
    world.settle()
    since = world.clock.now()
    world.shift("blue", GREEN)
    assert world.state(world.green)["attached"] == [web]
    world.shift("blue", GREEN, rollback=True)
    assert (world.state(world.green)["attached"], world.fewest_healthy(web, since)) == ([], 4)


def set_update_seconds(world, seconds):
    object.__setattr__(world.sandbox.timing, "update", seconds)


def kill_during_update(world, number):
    """That update outlasts the dead runner's lease, so the next run finds it under way."""
    updates = count(1)

    def before(_):
        if next(updates) == number:
            set_update_seconds(world, leases.EXPIRY_SECONDS + 15)
            world.sandbox.after("UpdateNodegroupConfig", after)

    def after(_):
        set_update_seconds(world, 1)
        raise Killed

    world.sandbox.before("UpdateNodegroupConfig", before, times=None)


@pytest.mark.slow
@pytest.mark.parametrize("rollback", [False, True])
def test_killed_during_any_update_it_is_resumed_or_rolled_back(rollback):
    def ending(world):
        return states(world), [world.marks(name) for name in (world.blue, world.green)]

    unbroken = pair(World(boot=0))
    if not rollback:
        unbroken.shift(BLUE, GREEN, **AT_ONCE)
    for number in count(1):
        world = pair(World(boot=0))
        kill_during_update(world, number)
        try:
            world.shift(BLUE, GREEN, **AT_ONCE)
        except Killed:
            world.shift(BLUE, GREEN, rollback=rollback, **AT_ONCE)
        else:
            break
        world.clock.sleep(120)
        assert (ending(world), world.lowest >= 4) == (ending(unbroken), True), number
        assert_eks_was_respected(world)
    assert number > 4


def test_what_an_autoscaler_adds_to_blue_during_the_drain_is_drained_too(world):
    pair(world).app("web", 8, unavailable=1)

    def grow_blue():
        size = world.state(world.blue)["sizes"][1]
        world.call("SetDesiredCapacity", world.blue, DesiredCapacity=size + 3)

    world.when(change("terminated"), grow_blue)
    world.shift(BLUE, GREEN)
    assert (world.ids(world.blue), world.record.fewest_ready) == ([], {"web": 7})
    assert (world.record.ended_with_node, world.record.evicted_by_eks) == ([], [])
    assert_eks_was_respected(world)


def test_new_demand_is_met_while_the_autoscaler_runs(world):
    web = pair(world).app("web", 8, unavailable=1, cpu=4)
    Autoscaler(world.sandbox, "prod", world.cluster.pending, world.cluster.removable)
    world.when(step("empty"), lambda: world.cluster.scale("web", 14))
    world.shift(BLUE, GREEN)
    world.clock.sleep(120)
    assert (world.cluster.hosts(), web.ready) == ({world.green}, 14)
    assert (world.record.ended_with_node, world.record.evicted_by_eks) == ([], [])


def raise_green_during_an_update(world):
    def raise_it():
        world.call("SetDesiredCapacity", world.green, DesiredCapacity=9)

    world.when(change("set min to 4"), raise_it)


def test_a_raise_that_an_update_lands_on_is_put_back_before_aws_acts():
    world = pair(World(update_seconds=20, reaction_seconds=10))
    world.clock.sleep(30)
    raise_green_during_an_update(world)
    world.shift(BLUE, GREEN)
    assert world.state(world.green)["sizes"] == (1, 9, 60)
    assert_eks_was_respected(world)


def test_if_aws_acts_on_it_first_the_move_stops_and_names_the_nodes():
    world = pair(World(update_seconds=20))
    raise_green_during_an_update(world)
    with pytest.raises(Paused, match="AWS has chosen nodes to end") as caught:
        world.shift(BLUE, GREEN)
    assert min(unnamed_departures(world, world.since)) in str(caught.value)
    assert (world.state(world.green)["sizes"][1], len(world.ids(world.blue))) == (9, 4)
    world.shift(BLUE, GREEN)
    assert [each["sizes"] for each in states(world)] == [(0, 0, 1), (1, 9, 60)]


def test_a_blue_that_cannot_launch_all_of_its_size_is_emptied():
    world = pair(World())
    world.sandbox.faults.fail_launches("No capacity.", group=world.blue)
    world.call("SetDesiredCapacity", world.blue, DesiredCapacity=6)
    world.shift(BLUE, GREEN)
    assert [each["sizes"] for each in states(world)] == [(0, 0, 1), (1, 6, 60)]


def test_a_failed_update_pauses_with_its_reason_and_is_sent_again():
    world = pair(World())
    world.sandbox.faults.fail_node_group_update("The subnet is gone.")
    with pytest.raises(Paused, match=r"update failed.*The subnet is gone"):
        world.shift(BLUE, GREEN)
    assert len(world.ids(world.blue)) == 4
    world.shift(BLUE, GREEN)
    assert [each["sizes"] for each in states(world)] == [(0, 0, 1), (1, 4, 60)]


def test_it_stands_still_during_anothers_update_but_reopens_the_nodes(new_world):
    world = pair(new_world(update_seconds=5))
    world.app("web", 8, unavailable=1)

    def update_for_ever():
        set_update_seconds(world, 10_000)
        world.sandbox.client("eks").update_nodegroup_config(
            clusterName="prod", nodegroupName="blue", updateConfig={"maxUnavailable": 2}
        )

    world.when(change("terminated"), update_for_ever)
    with pytest.raises(Paused, match=f"being updated(.|\n)*{BLUE} is UPDATING"):
        world.shift(BLUE, GREEN, surge=Amount(1), patience_seconds=90)
    assert len(world.ids(world.blue)) == 3
    assert not any(node.cordoned for node in world.cluster.nodes.values())


@pytest.mark.parametrize(
    ("blue", "green", "said"),
    [
        ("nodegroup:prod/bleu", GREEN, f'Unknown node group.*Did you mean "{BLUE}"'),
        (BLUE, "nodegroup:prd/green", f'Unknown node group.*Did you mean "{GREEN}"'),
        ("nodegroup:blue", GREEN, "Write nodegroup:CLUSTER/NAME"),
        (BLUE, "nodegroup:prod/../green", "Write nodegroup:CLUSTER/NAME"),
        (BLUE, BLUE, "Same group twice"),
        (BLUE, "nodegroup:staging/green", "Wrong cluster.*are in prod"),
        (BLUE, "nodegroup:prod/small", 'nodegroup:prod/small" must take over 4'),
        (BLUE, "nodegroup:prod/going", "nodegroup:prod/going is DELETING"),
        (BLUE, "impostor", "EKS does not know it as that"),
    ],
)
def test_a_wrong_node_group_is_refused_before_any_change(blue, green, said):
    world = pair(World())
    world.sandbox.node_group("staging", "green", 0, 9, 0)
    world.sandbox.node_group("prod", "small", 0, 3, 0)
    world.sandbox.node_group("prod", "going", 0, 9, 1)
    world.add("impostor", tags={"eks:cluster-name": "prod", "eks:nodegroup-name": "green"})
    world.sandbox.client("eks").delete_nodegroup(clusterName="prod", nodegroupName="going")
    with pytest.raises(Refusal, match=said):
        world.shift(blue, green)
    assert world.sandbox.writes() == []


def test_pods_that_select_the_node_group_are_refused_before_any_change(world):
    pair(world).app("web", 2, node_selector={"eks.amazonaws.com/nodegroup": "blue"})
    with pytest.raises(Refusal) as caught:
        world.shift(BLUE, GREEN)
    assert (summaries(caught), world.sandbox.writes()) == (["Pods select the node group"], [])


@pytest.mark.parametrize("deleted", ["blue", "green"])
def test_a_rollback_frees_the_node_group_that_remains(deleted):
    world = pair(World())
    before = states(world)
    world.when(step("fence"), kill)
    with pytest.raises(Killed):
        world.shift(BLUE, GREEN)
    world.sandbox.client("eks").delete_nodegroup(clusterName="prod", nodegroupName=deleted)
    world.clock.sleep(leases.LONG_DEAD_SECONDS)
    world.shift(BLUE, GREEN, rollback=True)
    if deleted == "green":
        assert world.state(world.blue) == before[0]
    else:
        assert (world.state(world.green)["sizes"], world.marks(world.green)) == ((1, 4, 60), [])

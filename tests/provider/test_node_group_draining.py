"""A managed node group's replacement and its cuts, with a modelled cluster."""

import pytest

from devtools.driver import Driver, connect
from devtools.modelled_cluster import NodeSpec
from fleetkeel.core.values import UNKNOWN
from fleetkeel.engine import clusters
from fleetkeel.engine.moves import leases
from fleetkeel.kube import cluster
from tests.engine.cluster_world import ClusterWorld
from tests.engine.test_node_groups import assert_eks_was_respected
from tests.engine.world import Killed

SIZE = "fleetkeel_eks_node_group_size"
SIZES = {"min_size": 2, "max_size": 30, "desired_size": 3}
NOT_YET = {"node_group_name": UNKNOWN, "node_group_arn": UNKNOWN}


class Scene(ClusterWorld):
    """The node group "old" is configured at 3, and runs 6."""

    def __init__(self):
        super().__init__()
        self.groups = {}
        self.config = self.create("old")
        self.call("SetDesiredCapacity", self.groups["old"], DesiredCapacity=6)
        self.settle()
        self.driver = Driver(connect(self.sandbox), SIZE)
        assert not self.driver.apply(self.config).failed
        self.since = len(self.sandbox.instance_events)

    def create(self, name, spec=None, **edit):
        """As hashicorp/aws would. Returns the configuration that follows that node group."""
        sizes = SIZES | edit
        self.cluster.node_spec = lambda event: self.cluster.specs.get(event.node_group, NodeSpec())
        self.cluster.specs[name] = spec or NodeSpec()
        self.groups[name] = self.sandbox.node_group("prod", name, *sizes.values())
        self.settle()
        found = self.sandbox.client("eks").describe_nodegroup(
            clusterName="prod", nodegroupName=name
        )
        return {
            "cluster_name": "prod",
            "node_group_name": name,
            "node_group_arn": found["nodegroup"]["nodegroupArn"],
            "node_group_creates_first": True,
            "policy": [{"timeout": "10m"}],
            **sizes,
        }

    def replace(self, name, spec=None, **edit):
        """Returns the plan and the outcome of its apply."""
        plan = self.driver.plan(self.config | NOT_YET | edit)
        self.config = self.create(name, spec, **edit)
        return plan, self.driver.apply_plan(plan, self.config)

    def sizes(self, name):
        return self.state(self.groups[name])["sizes"]

    def kill_at(self, action):
        def kill(_):
            raise Killed

        self.sandbox.after(action, kill)

    def assert_nothing_was_lost(self, host):
        assert (self.cluster.hosts(), self.node_marks()) == ({self.groups[host]}, set())
        assert (self.record.ended_with_node, self.record.evicted_by_eks) == ([], [])
        assert self.record.fewest_ready["web"] >= 11
        assert self.driver.plan(self.config).action == "none"
        assert_eks_was_respected(self)


@pytest.fixture
def scene(sandbox, monkeypatch):
    made = Scene()
    monkeypatch.setattr(cluster, "CONCURRENCY", 1)
    monkeypatch.setattr(clusters, "_connect", lambda *_: cluster.Cluster(made.cluster.api()))
    made.app("web", 12, unavailable=1)
    return made


def test_a_replacement_takes_over_at_the_live_size_and_the_old_one_is_drained(scene):
    plan, outcome = scene.replace("new")
    assert (plan.action, plan.summaries) == ("update", ["The node group will hand over"])
    assert "live size of 6, and then drains the old nodes within" in plan.text
    assert not outcome.failed, outcome.text
    assert (scene.sizes("old"), scene.sizes("new")) == ((0, 0, 1), (2, 6, 30))
    assert scene.driver.state["id"] == "prod:new"
    scene.assert_nothing_was_lost("new")


def test_a_lower_size_in_the_same_change_is_a_drained_cut_after_the_handover(scene):
    plan, outcome = scene.replace("new", desired_size=2)
    assert "falls from 6 to 2" in plan.text
    assert (outcome.failed, scene.sizes("new")) == (False, (2, 2, 30))
    scene.assert_nothing_was_lost("new")


def test_a_failed_handover_keeps_the_old_node_group_and_a_third_takes_over_from_both(scene):
    _, outcome = scene.replace("broken", NodeSpec(runs_pods=False))
    assert "nodegroup:prod/old will not be deleted" in outcome.text
    assert (scene.driver.state["id"], len(scene.ids(scene.groups["old"]))) == ("prod:old", 6)
    _, outcome = scene.replace("new")
    assert not outcome.failed, outcome.text
    assert [scene.sizes(name)[1] for name in ("old", "broken", "new")] == [0, 0, 6]
    scene.assert_nothing_was_lost("new")


def test_a_killed_handover_is_finished_by_resume_and_the_next_apply_moves_no_pod(scene):
    scene.kill_at("TerminateInstanceInAutoScalingGroup")
    with pytest.raises(Killed):
        scene.replace("new")
    scene.clock.sleep(leases.LONG_DEAD_SECONDS)
    assert "handed over to nodegroup:prod/new" in scene.resume("nodegroup:prod/old").summary
    moved = len(scene.record.removed)
    assert not scene.driver.apply(scene.config).failed
    assert (scene.sizes("new"), len(scene.record.removed)) == ((2, 6, 30), moved)
    scene.assert_nothing_was_lost("new")


@pytest.mark.parametrize("is_replaced_again", [False, True])
def test_a_killed_handover_is_finished_by_the_next_apply(scene, is_replaced_again):
    scene.kill_at("TerminateInstanceInAutoScalingGroup")
    with pytest.raises(Killed):
        scene.replace("second")
    scene.clock.sleep(leases.LONG_DEAD_SECONDS)
    outcome = scene.replace("third")[1] if is_replaced_again else scene.driver.apply(scene.config)
    assert not outcome.failed, outcome.text
    last = "third" if is_replaced_again else "second"
    assert {name: scene.sizes(name)[1] for name in scene.groups if scene.sizes(name)[1]} == {
        last: 6
    }
    scene.assert_nothing_was_lost(last)


@pytest.mark.parametrize(
    ("edit", "remedy"),
    [
        ({"node_group_name": "old"}, "Give it a new name"),
        ({"node_group_creates_first": False}, "Give it create_before_destroy"),
        ({"node_group_creates_first": None}, "set its node_group_creates_first"),
        ({"cluster_name": "staging"}, "in another cluster"),
        ({"max_size": 5}, "Keep it at 6 or more"),
    ],
)
def test_an_order_that_cannot_be_made_safe_is_refused_in_the_plan(scene, edit, remedy):
    plan = scene.driver.plan(scene.config | NOT_YET | edit)
    assert (plan.action, remedy in plan.text, scene.sandbox.writes()) == ("error", True, [])


def test_an_unsafe_order_is_only_a_warning_once_the_drain_is_given_up(scene):
    edit = {"node_group_arn": UNKNOWN, "policy": [{"drain_on": []}]}
    plan = scene.driver.plan(scene.config | edit)
    assert (plan.action, plan.summaries) == ("update", ["The node group cannot hand over"])


def test_pods_that_select_the_old_node_group_are_refused_in_the_plan(scene):
    scene.app("tied", 1, node_selector={"eks.amazonaws.com/nodegroup": "old"})
    plan = scene.driver.plan(scene.config | NOT_YET)
    assert (plan.action, "Pods select the node group" in plan.summaries) == ("error", True)


@pytest.mark.parametrize("edit", [NOT_YET, {"max_size": 4}])
def test_a_plan_that_would_end_nodes_needs_the_cluster(scene, edit):
    scene.cluster.role.clear()
    plan = scene.driver.plan(scene.config | edit)
    assert (plan.action, plan.summaries[-1]) == ("error", "The nodes cannot be drained")
    assert "in the policy of the provider or of this resource" in plan.text


@pytest.mark.parametrize("order", [1, -1])
def test_a_renamed_key_is_refused_whichever_half_is_planned_first(scene, order):
    resource, driver = scene.driver._type.open(scene.driver.context), scene.driver
    halves = [
        (driver.state, driver.private, None),
        (None, b"", driver._wire(scene.config | NOT_YET)),
    ]
    first, second = (resource.plan(*each).problems for each in halves[::order])
    assert all(each.warning for each in first)
    assert [(each.summary, each.warning) for each in second] == [
        ("The node group cannot hand over", False)
    ]


@pytest.mark.parametrize(
    ("edit", "after"), [({"max_size": 4}, (2, 4, 4)), ({"desired_size": 2}, (2, 2, 30))]
)
def test_a_cut_is_drained(scene, edit, after):
    scene.config |= edit
    outcome = scene.driver.apply(scene.config)
    assert (outcome.failed, "The emptiest nodes are drained" in outcome.text) == (False, True)
    state = scene.state(scene.groups["old"])
    assert (state["sizes"], state["suspended"]) == (after, [])
    scene.assert_nothing_was_lost("old")


def test_a_cut_below_the_minimum_outlasts_an_autoscaler_that_grows_the_group(scene):
    def grow(_):
        size = scene.sizes("old")[1] + 2
        scene.call("SetDesiredCapacity", scene.groups["old"], DesiredCapacity=size)

    scene.cluster.scale("web", 6)
    scene.sandbox.after("TerminateInstanceInAutoScalingGroup", grow)
    scene.config |= {"min_size": 1, "desired_size": 1, "max_size": 1}
    outcome = scene.driver.apply(scene.config)
    assert (outcome.failed, scene.sizes("old")) == (False, (1, 1, 1)), outcome.text
    assert (scene.record.ended_with_node, scene.record.evicted_by_eks) == ([], [])
    assert_eks_was_respected(scene)


def test_a_cut_that_leaves_no_room_is_refused_in_the_plan(scene):
    scene.app("large", 4, cpu=6)
    plan = scene.driver.plan(scene.config | {"desired_size": 2})
    assert (plan.action, plan.summaries[-1]) == ("error", "No room for the pods")


@pytest.mark.parametrize("then", ["again", "reverted", "abandoned"])
def test_a_killed_cut_leaves_nothing_behind(scene, then):
    scene.kill_at("TerminateInstanceInAutoScalingGroup")
    with pytest.raises(Killed):
        scene.driver.apply(scene.config | {"desired_size": 2})
    scene.clock.sleep(leases.LONG_DEAD_SECONDS)
    if then == "abandoned":
        scene.roll("nodegroup:prod/old", abandon=True)
    else:
        scene.config |= {"desired_size": 2} if then == "again" else {}
        assert not scene.driver.apply(scene.config).failed
    assert scene.sizes("old") == (2, 2 if then == "again" else 5, 30)
    assert scene.marks(scene.groups["old"]) == []
    scene.assert_nothing_was_lost("old")


def test_a_node_group_is_not_given_back_in_the_middle_of_a_move(scene):
    scene.kill_at("TerminateInstanceInAutoScalingGroup")
    with pytest.raises(Killed):
        scene.driver.apply(scene.config | {"desired_size": 2})
    plan = scene.driver.plan(None)
    assert (plan.failed, "`fleetkeel resume nodegroup:prod/old`" in plan.text) == (True, True)


def test_a_node_group_that_a_shift_has_retired_stays_empty_until_its_rollback(scene):
    scene.create("other")
    scene.shift("nodegroup:prod/old", "nodegroup:prod/other")
    assert scene.driver.plan(scene.config).action == "none"
    scene.config |= {"desired_size": 8}
    outcome = scene.driver.apply(scene.config)
    assert ({*outcome.summaries}, scene.sizes("old")) == ({"The sizes are left alone"}, (0, 0, 1))
    scene.shift("nodegroup:prod/old", None, rollback=True)
    assert not scene.driver.apply(scene.config).failed
    assert scene.sizes("old") == (2, 8, 30)

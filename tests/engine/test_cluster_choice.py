"""Which cluster a command drains when it is given no --cluster."""

import pytest

from devtools.modelled_cluster import ModelledCluster
from fleetkeel.core.model.cluster import NoSuchCluster
from fleetkeel.core.moves.actions import Paused
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine import cluster_choice, clusters
from fleetkeel.engine.status.groups import survey
from fleetkeel.kube.cluster import Cluster
from tests.engine.world import World

TAGGED = {"kubernetes.io/cluster/prod": "owned"}


@pytest.fixture
def reachable(world, monkeypatch):
    """What each name leads to: the world's cluster, another, or the title of a refusal."""
    places = {}
    other = ModelledCluster(World().sandbox)

    def connect(aws, where):
        if not (found := places.get(where)):
            raise NoSuchCluster(Problem("Unknown cluster", where))
        if found in ("ours", "another"):
            return Cluster((world.cluster if found == "ours" else other).api())
        raise Refusal(Problem(found, f"{where} said no."))

    monkeypatch.setattr(clusters, "_connect", connect)
    return places


def chosen(world):
    aws = world.connect()
    return cluster_choice.choose(aws, [aws.groups.read("blue")])


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ({"eks:prod": "ours", "": "another"}, "eks:prod"),
        ({"eks:prod": "ours", "": "ours"}, "eks:prod"),
        ({"": "ours"}, ""),
        ({"eks:prod": "Kubernetes access denied", "": "ours"}, ""),
        ({"eks:prod": "another", "": "ours"}, ""),
        ({"eks:prod": "Cannot reach Kubernetes", "": "another"}, "eks:prod"),
    ],
)
def test_the_tag_comes_first_but_only_a_cluster_with_the_nodes_will_do(
    world, reachable, places, expected
):
    world.add("blue", 2, tags=TAGGED)
    reachable.update(places)
    assert chosen(world) == expected


@pytest.mark.parametrize(("own", "expected"), [("ours", ""), ("another", "eks:prod")])
def test_a_pod_uses_its_own_cluster_if_the_nodes_are_there(
    world, reachable, monkeypatch, own, expected
):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("POD_NAME", "runner")
    world.add("blue", 2, tags=TAGGED)
    reachable.update({"eks:prod": "ours", "": own})
    assert chosen(world) == expected


def test_an_unfinished_move_keeps_the_cluster_that_it_was_given(world, reachable):
    world.add("blue", 2, tags=TAGGED)
    reachable.update({"eks:prod": "ours", "admin": "ours"})
    with pytest.raises(Paused):
        world.roll(cluster="admin", everything=True, until_canary=True)
    assert chosen(world) == "admin"


def test_status_gives_the_commands_even_if_the_cluster_is_out_of_reach(world, reachable):
    world.add("blue", 2, tags=TAGGED)
    reachable["eks:prod"] = "ours"
    with pytest.raises(Paused):
        world.roll(cluster="eks:prod", everything=True, until_canary=True)
    reachable["eks:prod"] = "Cannot reach Kubernetes"
    found = survey(world.connect(), [])
    assert found.groups[0].move.finish_command("") == "fleetkeel resume blue"
    assert [each.detail for each in found.warnings] == ["eks:prod said no."]


def test_status_of_a_cluster_lists_its_groups_and_no_others(world, reachable):
    world.cluster.specs["database"] = None
    world.add("blue", 2, tags=TAGGED)
    world.add("empty", 0, tags=TAGGED)
    world.add("database", 1)
    world.new_version("blue")
    reachable["admin"] = "ours"
    found = survey(world.connect(), [], "admin").groups
    assert [(each.group.name, each.out_of_date.count) for each in found] == [
        ("blue", 2),
        ("empty", 0),
    ]


def test_status_needs_no_permission_on_ec2(world):
    world.add("blue", 2)
    world.new_version()
    world.sandbox.faults.deny("DescribeLaunchTemplateVersions")
    found = survey(world.connect(), [])
    assert (found.groups[0].state, found.groups[0].out_of_date) == ("ready", None)
    assert "ec2:DescribeLaunchTemplateVersions" in found.warnings[0].detail

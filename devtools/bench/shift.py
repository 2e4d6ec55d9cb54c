"""How a shift compares with the ideal and with a kubectl script, and how its calls grow."""

from functools import partial

from devtools.bench import fleet, kubectl, trial
from devtools.bench.trial import Trial
from fleetkeel.core.moves.options import Request
from fleetkeel.engine.moves.shift import shift


def by_fleetkeel(each: Trial) -> None:
    fleet.add_group(each.sandbox, "green", 0, each.size)
    move = partial(shift, fleet.connect(each.sandbox), Request("blue", "green", each.cluster))
    each.measure("Shift", move, fleet.ideal_shift(each.size, each.pace))


def between_node_groups(each: Trial) -> None:
    """Each raise of green's size is an update through EKS, which the ideal has to wait for too."""
    fleet.add_node_group(each.sandbox, "green", 0, each.size)
    request = Request("nodegroup:prod/blue", "nodegroup:prod/green", each.cluster)
    updates = len(fleet.growth(each.size)) * each.sandbox.timing.update
    ideal = fleet.ideal_shift(each.size, each.pace) + updates
    each.measure(
        "Shift of node groups", partial(shift, fleet.connect(each.sandbox), request), ideal
    )


def by_kubectl(each: Trial) -> None:
    """No pod goes ahead, and nothing waits for replacements, so its ideal has no pod start."""
    fleet.add_group(each.sandbox, "green", 0, each.size)
    script, pace = kubectl.Script(each), fleet.Pace(each.pace.boot, pod_stop=each.pace.pod_stop)
    each.measure("kubectl script", script.run, fleet.ideal_shift(each.size, pace))


def main(arguments: list[str] | None = None) -> None:
    on_cluster = {
        "cluster": by_fleetkeel,
        "kubectl": by_kubectl,
        trial.NODE_GROUPS: between_node_groups,
    }
    trial.main(by_fleetkeel, on_cluster, arguments)


if __name__ == "__main__":
    main()

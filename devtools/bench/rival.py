"""How a roll compares with eks-rolling-update on the same work, in time, ready pods and nodes."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from devtools.bench import eks_rolling_update, fleet, trial
from devtools.bench.fleet import Pace
from devtools.bench.trial import PODS_PER_NODE, Trial
from devtools.pods import Application
from fleetkeel.core.moves.options import Amount, Options, RollRequest
from fleetkeel.engine.moves.roll import roll

NODES = 4
SERVICE = Application("web", NODES * PODS_PER_NODE)
PACES = (trial.REAL, replace(trial.REAL, pod_start=45, pod_stop=1))


def by_fleetkeel(each: Trial, surge: Amount | None = None) -> None:
    request = RollRequest(["blue"], each.cluster, options=Options(surge=surge))
    roll(fleet.connect(each.sandbox), request)


# The first is what the others are compared with. It doubles the group, as a surge of 100% does.
TOOLS = {
    f"eks-rolling-update {eks_rolling_update.VERSION}": eks_rolling_update.run,
    "`roll --surge 100%`": partial(by_fleetkeel, surge=Amount(100, percent=True)),
    "`roll`": by_fleetkeel,
}


@dataclass(frozen=True)
class Result:
    seconds: float
    fewest_ready: int
    most_nodes: int


def measure(pace: Pace, tool: str) -> Result:
    with trial.real_cluster(NODES, pace, [SERVICE]) as each:
        fleet.outdate(each.sandbox, ["blue"])
        seconds = each.time(partial(TOOLS[tool], each))
        return Result(seconds, each.pods.fewest_ready, each.most_instances())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faster", type=float, default=1, help="divides the boot and pod times")
    faster = parser.parse_args().faster
    eks_rolling_update.install()
    fleet.heading("Pods start, stop in", "Tool", "Took", "Ratio", "Fewest ready pods", "Most nodes")
    for pace in (each.faster(faster) for each in PACES):
        # They mostly wait, so they run at once, each on a control plane of its own.
        with ProcessPoolExecutor(len(TOOLS)) as pool:
            results = list(pool.map(partial(measure, pace), TOOLS))
        for tool, result in zip(TOOLS, results, strict=True):
            fleet.row(
                f"{pace.pod_start:g} s, {pace.pod_stop:g} s",
                tool,
                f"{result.seconds:,.0f} s",
                f"{result.seconds / results[0].seconds:.2f}x",
                f"{result.fewest_ready} of {SERVICE.replicas}",
                result.most_nodes,
            )


if __name__ == "__main__":
    main()

"""How one roll of six groups with independent workloads compares with a roll of one of them."""

import argparse
from collections.abc import Sequence
from functools import partial

from devtools.bench import fleet, trial
from devtools.bench.trial import PODS_PER_NODE, Trial
from devtools.pods import Application
from fleetkeel.core.moves.options import Amount, Options, RollRequest
from fleetkeel.engine.moves.roll import roll

GROUPS = [f"group{number}" for number in range(6)]
NODES = 12
QUARTER = Amount(25, percent=True)


def seconds_to_roll(each: Trial, groups: Sequence[str]) -> float:
    fleet.outdate(each.sandbox, groups)
    request = RollRequest(groups, each.cluster, options=Options(surge=QUARTER, batch=QUARTER))
    return each.time(partial(roll, fleet.connect(each.sandbox), request), groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faster", type=float, default=1, help="divides the boot and pod times")
    pace = trial.REAL.faster(parser.parse_args().faster)
    applications = [Application(name, NODES * PODS_PER_NODE, "25%", name) for name in GROUPS]
    fleet.heading("Groups", "One alone", "All in one roll", "Ratio", "Fewest ready pods")
    with trial.real_cluster(NODES, pace, applications, {name: name for name in GROUPS}) as each:
        # The groups are alike, so any of them is the longest.
        alone = seconds_to_roll(each, GROUPS[:1])
        together = seconds_to_roll(each, GROUPS)
        fleet.row(
            f"{len(GROUPS)} of {NODES} nodes",
            f"{alone:,.0f} s",
            f"{together:,.0f} s",
            f"{together / alone:.2f}x",
            f"{each.pods.fewest_ready} of {each.pods.total}",
        )


if __name__ == "__main__":
    main()

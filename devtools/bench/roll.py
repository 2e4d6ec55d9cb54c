"""How a roll with the default surge of 10% compares with the ideal, and how its calls grow."""

from functools import partial

from devtools.bench import fleet, trial
from devtools.bench.trial import Trial
from fleetkeel.core.moves.options import RollRequest
from fleetkeel.engine.moves.roll import roll


def by_fleetkeel(each: Trial) -> None:
    fleet.outdate(each.sandbox, ["blue"])
    move = partial(roll, fleet.connect(each.sandbox), RollRequest(["blue"], each.cluster))
    each.measure("Roll", move, fleet.ideal_roll(each.size, each.pace))


def main(arguments: list[str] | None = None) -> None:
    trial.main(by_fleetkeel, {"cluster": by_fleetkeel}, arguments)


if __name__ == "__main__":
    main()

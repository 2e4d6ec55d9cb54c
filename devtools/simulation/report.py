"""What a run of many seeds prints."""

from collections import Counter

from devtools.simulation.story import Result

LINES_SHOWN = 30


def failure(result: Result, *, with_history: bool = True) -> str:
    headline = f"Seed {result.seed}: {result.violation}"
    if not with_history:
        return headline.partition("\n")[0]
    lines = result.history
    end = next((n + 1 for n, line in enumerate(lines) if "VIOLATION" in line), len(lines))
    replay = f"Replay it: python -m devtools.simulation --seed {result.seed}\n"
    return "\n".join([headline, *lines[:end][-LINES_SHOWN:], replay])


def tally(counts: Counter[str]) -> str:
    return "\n".join(f"{count:9} {kind}" for kind, count in sorted(counts.items()))

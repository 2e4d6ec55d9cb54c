import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from devtools.simulation import report, story

pytestmark = pytest.mark.slow

# The last is the first in which a shift to a NodePool is killed.
SEEDS = (*range(300), 991)
# Each of these has a race that is too rare for the first 300 to meet.
RARE_SEEDS = (
    1984,
    7761,
    14361,
    20977,
    22306,
    24580,
    40300,
    41164,
    51172,
    52536,
    53803,
    56108,
    56146,
)


def test_no_seed_breaks_an_invariant_and_every_kind_of_event_occurs():
    counts, failures = Counter(), []
    for result in map(story.run, SEEDS):
        counts.update(result.counts)
        failures += [report.failure(result)] if result.violation else []
    print(report.tally(counts))
    assert not failures, "\n".join(failures)
    assert [kind for kind, count in counts.items() if not count] == []


@pytest.mark.parametrize("seed", RARE_SEEDS)
def test_a_rare_race_breaks_no_invariant(seed):
    assert story.run(seed).violation is None


def test_skipping_http_changes_nothing_that_happens():
    for seed in range(12):
        assert story.run(seed, over_http=True).history == story.run(seed, over_http=False).history


def test_a_seed_replays_exactly_in_another_process_whatever_ran_before_it():
    seed = max(range(8), key=lambda seed: story.run(seed).counts["calls"])
    replay = subprocess.run(
        [sys.executable, "-m", "devtools.simulation", "--seed", str(seed)],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
    )
    assert replay.stdout.splitlines() == [*story.run(seed).history, "No violation."]

"""python -m devtools.simulation --seeds 10000"""

import argparse
import gc
import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from devtools.simulation import story
from devtools.simulation.report import failure, tally

FAILURES_SHOWN = 3


def _run(seed: int) -> story.Result:
    logging.getLogger("fleetkeel").setLevel(logging.CRITICAL)  # Each crash logs a traceback.
    result = story.run(seed)
    return result if result.violation else replace(result, history=[])


def _results(seeds: list[int], jobs: int) -> Iterator[story.Result]:
    if jobs == 1:
        yield from map(_run, seeds)
        return
    with ProcessPoolExecutor(jobs) as pool:
        yield from pool.map(_run, seeds, chunksize=20)


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser("python -m devtools.simulation")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--seeds", type=_positive, default=300, help="how many seeds to run")
    which.add_argument("--seed", type=int, help="replay this seed, and print its whole history")
    parser.add_argument("--first", type=int, default=0, help="where --seeds begins")
    parser.add_argument(
        "--story", action="append", choices=story.STORIES, help="skip the seeds of other stories"
    )
    parser.add_argument("--jobs", type=_positive, default=os.cpu_count(), help="processes to use")
    options = parser.parse_args()
    if options.seed is not None:
        result = story.run(options.seed)
        print(*result.history, result.violation or "No violation.", sep="\n")
        return int(result.violation is not None)
    # Collecting often, among botocore's and moto's long-lived objects, is a large part of a seed.
    gc.set_threshold(100_000, 10, 100)
    began, counts, failed = time.monotonic(), Counter(), 0
    every, stories = range(options.first, options.first + options.seeds), options.story
    seeds = [seed for seed in every if not stories or story.kind_of(seed) in stories]
    for result in _results(seeds, options.jobs):
        counts.update(result.counts)
        if result.violation:
            failed += 1
            print(failure(result, with_history=failed <= FAILURES_SHOWN), flush=True)
    print(tally(counts))
    print(f"{failed} of {len(seeds)} seeds failed, in {time.monotonic() - began:.0f} s.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())

"""What the checks, the start of a batch and one poll cost as a cluster grows. Linux only."""

import argparse
import itertools
import multiprocessing
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from devtools.bench import fleet, stub_cluster
from fleetkeel.core.moves.options import Request
from fleetkeel.engine.moves import preflight, shift
from fleetkeel.engine.moves.events import Started
from fleetkeel.kube.client import Api
from fleetkeel.kube.cluster import Cluster
from fleetkeel.sandbox import Sandbox, SteppedClock
from fleetkeel.sandbox.gateway import Gateway

# Nodes in the cluster, and in blue. The first two do the same work, in clusters of two sizes.
SIZES = ((500, 50), (5000, 50), (5000, 500))
POLLS = 9
CHURN = {"pods": 50, "nodes": 10}
"""What others change between two polls."""
_SPAWN = multiprocessing.get_context("spawn")


class Finished(BaseException):
    """Leaves the shift without its tidying up."""


class Meter:
    """Takes the CPU time of a real shift from outside: by its events, its looks and its evictions.

    It is also the shift's clock. The time is that of every thread, so a poll includes its watches.
    The sandbox's share is left out, since that is AWS's work.
    """

    def __init__(self, clock: SteppedClock, api: Api) -> None:
        self._clock, self.now, self._api = clock, clock.now, api
        self._uncounted = self._emptying = 0.0
        self._looks: list[float] = []
        """Those since the last eviction that was granted."""
        self.batch: float | None = None

    def cpu(self) -> float:
        return time.process_time() - self._uncounted

    @property
    def poll(self) -> float:
        return statistics.median(end - start for start, end in itertools.pairwise(self._looks))

    @contextmanager
    def _not_counting(self) -> Iterator[None]:
        start = time.thread_time()
        yield
        self._uncounted += time.thread_time() - start

    @contextmanager
    def watching(self) -> Iterator[None]:
        view, evict, handle = Cluster.view, Cluster.evict, Gateway.handle

        def look(cluster):
            if self.batch is not None:
                self._looks.append(self.cpu())
                if len(self._looks) > POLLS:
                    raise Finished
                with self._not_counting():
                    self._api.call("POST", "/churn", CHURN)
            return view(cluster)

        def note_eviction(cluster, pod):
            if self.batch is None:
                self.batch = self.cpu() - self._emptying
            if not (denial := evict(cluster, pod)):
                self._looks.clear()
            return denial

        def answer(gateway, request):
            with self._not_counting():
                return handle(gateway, request)

        with (
            mock.patch.multiple(Cluster, view=look, evict=note_eviction),
            mock.patch.object(Gateway, "handle", answer),
        ):
            yield

    def report(self, event: object) -> None:
        if isinstance(event, Started) and event.step == "empty":
            self._emptying = self.cpu()

    def sleep(self, seconds: float) -> None:
        with self._not_counting():
            self._clock.sleep(seconds)
        # The watches keep real time.
        time.sleep(min(seconds, 1))


@contextmanager
def stub_server(sandbox: Sandbox, nodes: int) -> Iterator[Api]:
    ours = [each for name in ("blue", "green") for each in sandbox.group(name)["Instances"]]
    instances = [(each["InstanceId"], each["AvailabilityZone"]) for each in ours]
    instances += [(f"i-{n:017}", f"us-east-1{'abc'[n % 3]}") for n in range(len(ours), nodes)]
    here, there = _SPAWN.Pipe()
    server = _SPAWN.Process(target=stub_cluster.serve, args=(instances, there))
    server.start()
    there.close()
    try:
        yield Api.from_token("stub", f"http://127.0.0.1:{here.recv()}", "", lambda: "stub")
    finally:
        server.kill()
        server.join()


class Figures(NamedTuple):
    checks: float
    batch: float
    poll: float
    megabytes: float


def measure(nodes: int, blue: int) -> Figures:
    """Green is at its size already."""
    clock = SteppedClock()
    sandbox = Sandbox(clock)
    for name in ("blue", "green"):
        fleet.add_group(sandbox, name, blue, blue)
    clock.sleep(1)
    with stub_server(sandbox, nodes) as api:
        meter = Meter(clock, api)
        with mock.patch.object(Api, "from_kubeconfig", return_value=api), meter.watching():
            aws, start = fleet.connect(sandbox, meter), meter.cpu()
            plan = preflight.make(aws, Request("blue", "green", ""))
            checks = meter.cpu() - start
            with suppress(Finished):
                shift.perform(aws, plan, meter.report)
    kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return Figures(checks, meter.batch, meter.poll, kilobytes / 1024)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("nodes", nargs="?", type=int, choices=sorted(dict(SIZES)))
    only = parser.parse_args(arguments).nodes
    print("Fleetkeel's own CPU time. Memory includes the sandbox's.\n")
    fleet.heading(
        "Nodes, pods", "Nodes in blue", "Checks", "Starting a batch", "One poll", "Peak memory"
    )
    polls = []
    for nodes, blue in (each for each in SIZES if only in (None, each[0])):
        with ProcessPoolExecutor(1, _SPAWN) as fresh:
            found = fresh.submit(measure, nodes, blue).result()
        polls.append(found.poll)
        fleet.row(
            f"{nodes:,}, {nodes * (stub_cluster.DAEMONS + stub_cluster.MOVABLE_PER_NODE):,}",
            f"{blue:,}",
            f"{found.checks:.1f} s",
            f"{found.batch:.2f} s",
            f"{found.poll:.3f} s",
            f"{found.megabytes:,.0f} MB",
        )
    if only is None:
        print(f"\nIn ten times the cluster, the same poll costs {polls[1] / polls[0]:.2f}x.")


if __name__ == "__main__":
    main()

"""Runs a move, and judges it by what the sandbox and the API server saw."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from devtools.bench import fleet
from devtools.bench.fleet import Pace
from devtools.control_plane import ControlPlane
from devtools.pods import Application, PodWatch, run_pods, wait_until
from fleetkeel.kube.transport import Transport
from fleetkeel.sandbox import FastClock, Kubelets, Sandbox, SteppedClock

PODS_PER_NODE = 5
APPLICATIONS = 10
PLAIN, REAL = Pace(boot=90), Pace(boot=21, pod_start=5, pod_stop=15)
NODE_GROUPS = "node-groups"
COLUMNS = (
    "Move",
    "Took",
    "Ideal",
    "Ratio",
    "Calls to terminate",
    "AWS reads, writes",
    "Kubernetes reads, writes",
    "Most instances",
    "Fewest ready pods",
    "Pods moved twice",
)


@dataclass
class Trial:
    sandbox: Sandbox
    size: int
    """Of each group."""
    pace: Pace
    kubeconfig: Path | None = None
    pods: PodWatch | None = None
    methods: list[str] = field(default_factory=list)
    """Of the move's requests to Kubernetes. Threads can append to a list without a lock."""
    blue: str = "blue"
    """The name of the Auto Scaling group that has the first instances."""

    @property
    def cluster(self) -> str | None:
        return "" if self.kubeconfig else None

    def time(self, move: Callable[[], object], groups: Sequence[str] = ("blue",)) -> float:
        """The seconds that a move takes to replace every instance of the groups."""

        def instances() -> set[str]:
            return {each for name in groups for each in fleet.instances(self.sandbox, name)}

        old, start = instances(), self.sandbox.clock.now()
        move()
        took = self.sandbox.clock.now() - start
        assert not old & instances(), "Old instances are left."
        if self.pods:
            self.pods.await_all_ready()
        return took

    def measure(self, name: str, move: Callable[[], object], ideal: float) -> None:
        """Prints the row for a move of blue, its checks included."""
        sandbox, send = self.sandbox, Transport.send

        def counting(transport, method, *rest, **named):
            self.methods.append(method)
            return send(transport, method, *rest, **named)

        with mock.patch.object(Transport, "send", counting):
            took = self.time(move, [self.blue])
        writes, reads, pods = sandbox.writes(), self.methods.count("GET"), self.pods
        fleet.row(
            f"{name}, {self.size:,} " + (f"nodes, {pods.total:,} pods" if pods else "instances"),
            f"{took:,.0f} s",
            f"{ideal:,.0f} s",
            f"{took / ideal:.2f}x",
            sum(call.action.startswith("Terminate") for call in writes),
            f"{len(sandbox.reads()):,}, {len(writes):,}",
            f"{reads:,}, {len(self.methods) - reads:,}" if pods else "",
            f"{self.most_instances():,}",
            f"{pods.fewest_ready:,}" if pods else "",
            f"{len(pods.replacements_removed) / pods.total:.1%}" if pods else "",
        )

    def most_instances(self) -> int:
        running = most = 0
        for event in self.sandbox.instance_events:
            running += (event.old_state is None) - event.is_stop
            most = max(most, running)
        return most


@contextmanager
def plain_fleet(size: int) -> Iterator[Trial]:
    """On a stepped clock, so calls take no time."""
    sandbox = Sandbox(SteppedClock(), PLAIN.boot)
    fleet.add_group(sandbox, "blue", size, 2 * size)
    sandbox.clock.sleep(PLAIN.launch)
    yield Trial(sandbox, size, PLAIN)


class _RealClock(FastClock):
    """Skips the wait for the first instances to boot."""

    skipped = 0.0

    def now(self) -> float:
        return super().now() + self.skipped


def ten_applications(nodes: int) -> list[Application]:
    """They fill the nodes. Each may lose a fifth of its pods, so budgets seldom set the pace."""
    return [
        Application(f"app{number}", len(range(number, nodes * PODS_PER_NODE, APPLICATIONS)), "20%")
        for number in range(APPLICATIONS)
    ]


@contextmanager
def real_cluster(
    size: int,
    pace: Pace,
    applications: Sequence[Application],
    target_groups: Mapping[str, str] | None = None,
    add: Callable[..., str] = fleet.add_group,
) -> Iterator[Trial]:
    """A real control plane in real time. `target_groups` names each group and its target group."""
    target_groups = target_groups or {"blue": "web"}
    with ExitStack() as stack:
        enter, clock = stack.enter_context, _RealClock(1)
        plane = enter(ControlPlane(Path(enter(tempfile.TemporaryDirectory()))))
        sandbox, kubeconfig = enter(Sandbox(clock, pace.boot)), plane.kubeconfig("admin")
        kubelets = enter(Kubelets(sandbox, plane.client, PODS_PER_NODE))
        enter(mock.patch.dict(os.environ, KUBECONFIG=str(kubeconfig)))
        groups = [add(sandbox, name, size, 2 * size, each) for name, each in target_groups.items()]
        clock.skipped = pace.launch
        # The scheduler spreads each application only over the nodes that it already has.
        nodes = [each for name in groups for each in fleet.instances(sandbox, name)]
        wait_until(lambda: all(map(kubelets.labels, nodes)), "the nodes to join")
        run_pods(plane.client, applications)
        kubelets.start_seconds, kubelets.stop_seconds = pace.pod_start, pace.pod_stop
        pods = PodWatch(plane.client)
        stack.callback(pods.stop)
        yield Trial(sandbox, size, pace, kubeconfig, pods, blue=groups[0])


def main(
    plain: Callable[[Trial], None],
    on_cluster: Mapping[str, Callable[[Trial], None]],
    arguments: list[str] | None,
) -> None:
    every = ["plain", *on_cluster]
    parser = argparse.ArgumentParser()
    parser.add_argument("which", nargs="?", choices=every, help="by default, all of them")
    parser.add_argument("--nodes", type=int, default=200, help="on the real control plane")
    parser.add_argument("--faster", type=float, default=1, help="divides its boot and pod times")
    given = parser.parse_args(arguments)
    pace = REAL.faster(given.faster)
    fleet.heading(*COLUMNS)
    for which in [given.which] if given.which else every:
        if which == "plain":
            for size in (200, 2000):
                with plain_fleet(size) as trial:
                    plain(trial)
        else:
            add = fleet.add_node_group if which == NODE_GROUPS else fleet.add_group
            with real_cluster(given.nodes, pace, ten_applications(given.nodes), add=add) as trial:
                on_cluster[which](trial)

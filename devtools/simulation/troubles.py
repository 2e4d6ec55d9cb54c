"""Chooses what goes wrong during a run, and at which of its calls."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from devtools.simulation.account import STALE_SECONDS, Account
from devtools.simulation.history import History
from devtools.simulation.outsiders import Outsiders
from devtools.simulation.wire import ControlC, Crash, Killed, Process
from fleetkeel.sandbox import Call
from fleetkeel.sandbox.protocol.errors import AwsError

MOST_CALLS = 20_000
# Nine outlasts botocore's retries.
_SPELLS = (1, 1, 2, 3, 9)
_DELAYS = (0, 0, 0.05, 0.3)
_SERVER_ERRORS = (("InternalFailure", 500), ("ResourceContention", 500), ("Unavailable", 503))
_BUSY = (("UpdateAutoScalingGroup", "ScalingActivityInProgress"), ("*Tags", "ResourceInUse"))
_COMMON = ("lost reply", "stale read", "write between two calls", "resize between two calls")
_WRITES = ("Attach", "Cancel", "Create", "Delete", "Detach", "Put", "Resume", "Start", "Suspend")
_RISKY_WRITES = ("CreateAutoScalingGroup", "DeleteAutoScalingGroup", "Start", "Terminate", "Update")
# Where troubles aim, and about what share of a run's calls that is.
_TARGETS = ((("",), 1), (_WRITES, 0.2), (_RISKY_WRITES, 0.08))
_CLUSTER_TARGETS = ((("Kubernetes PATCH",), 0.1), (("Kubernetes POST",), 0.15))
_DESTRUCTIVE = ("resize between two calls", "every group loses an instance", "failed launch")


@dataclass(eq=False)
class _Due:
    actions: tuple[str, ...]
    countdown: int
    kinds: list[str]
    kinds_after: list[str]


@dataclass
class _Victim:
    process: Process
    is_command: bool
    calls: int = 0
    due: list[_Due] = field(default_factory=list)


class Endless(BaseException):
    """A run has made more calls than any deadline allows."""


class Troubles:
    def __init__(
        self, random: Random, account: Account, history: History, outsiders: Outsiders
    ) -> None:
        self._random, self._history = random, history
        self._sandbox, self._faults = account.sandbox, account.sandbox.faults
        self._victims: dict[Process, _Victim] = {}
        self._armed: list[tuple] = []
        self.kinds: dict[str, Callable[[], object]] = {
            "throttling": lambda: self._faults.throttle("*", random.choice(_SPELLS)),
            "5xx": self._server_error,
            "5xx after the effect": lambda: self._sandbox.after("*", _fail_anyway),
            "busy": self._busy,
            "lost reply": lambda: self._faults.lose_reply("*", random.choice(_SPELLS)),
            "stale read": self._stale_reads,
            "failed launch": lambda: self._faults.fail_launches(
                "No room.", times=random.randint(1, 4)
            ),
            "failed refresh": lambda: self._faults.fail_refresh("An alarm went off."),
            "interrupt": self._interrupt,
            "crash": lambda: setattr(self._victim.process, "fate", Crash),
            "kill": lambda: setattr(self._victim.process, "fate", Killed),
            "write between two calls": outsiders.act,
            "resize between two calls": lambda: outsiders.act("person resizes"),
            "every group loses an instance": outsiders.outage,
        }
        self._targets, self._is_gentle = _TARGETS, outsiders.is_gentle
        common = [*_COMMON]
        if cluster := account.cluster:
            self._targets += _CLUSTER_TARGETS
            watches = cluster.watches
            self.kinds |= {
                "cluster unreachable": lambda: cluster.interrupt(random.choice((1, 10, 100))),
                "lost Kubernetes reply": lambda: setattr(cluster, "replies_to_lose", 1),
                "watch lags": self._lag,
                "watch hangs": lambda: watches.hang(random.choice((5, 30, 100)), *self._watched()),
                "watch drops": lambda: watches.drop(*self._watched()),
                "watch expires": lambda: watches.expire(
                    *self._watched(), as_status=random.random() < 0.5
                ),
            }
            common += ["kill", "kill", "cluster unreachable", "lost Kubernetes reply", "watch lags"]
        self._cluster = cluster
        kinds = [*self.kinds, *common]
        kinds = [each for each in kinds if not (self._is_gentle and each in _DESTRUCTIVE)]
        self._mixture = random.choices(kinds, k=5)
        self._sandbox.before("*", lambda call: self._before(call.action), times=None)
        if random.random() < 0.2:
            history.event("short pages")
            self._faults.short_pages()
        self._faults.decrement_twice()

    def begin(self, process: Process, calls: int, *, is_command: bool) -> None:
        """`calls` is about how many the run will make; zero spares it."""
        self._victim = victim = self._victims[process] = _Victim(process, is_command)
        process.before_cluster_call = self._before_cluster_call
        random = self._random
        for _ in range(random.choice((0, 1, 1, 2, 3)) if calls else 0):
            actions, share = random.choice(self._targets)
            # Troubles hurt most when they come together: in one call, or in a call and its retry.
            kinds = dict.fromkeys(random.choices(self._mixture, k=random.choice((1, 2, 3))))
            for_now = [kind for kind in kinds if random.random() < 0.7] or list(kinds)
            for_next = [kind for kind in kinds if kind not in for_now]
            countdown = random.randint(1, math.ceil(calls * share))
            victim.due.append(_Due(actions, countdown, for_now, for_next))
        if calls and random.random() < 0.3 and not self._is_gentle:
            # The worst moment, which chance alone seldom finds: between two batches of a move.
            outage = ["failed launch", "every group loses an instance"]
            victim.due.append(_Due(("Terminate",), 1, outage, []))

    def give_turn(self, process: Process) -> None:
        self._victim = self._victims[process]

    def aim(self, kind: str, strike: Callable[[], object], calls: int) -> None:
        """Adds to the run in hand a trouble that only makes sense in that kind of run."""
        self.kinds[kind] = strike
        self._victim.due.append(_Due(("",), self._random.randint(1, calls), [kind], []))

    def end(self, process: Process) -> None:
        """Faults in calls end with the last run. Those in launches and refreshes go on."""
        del self._victims[process]
        if self._victims:
            return
        self._disarm(but=("failed launch", "failed refresh"))
        if self._cluster:
            self._cluster.interrupt(0)
            self._cluster.replies_to_lose = 0
            self._cluster.watches.lag(0)
            self._cluster.watches.hang(0)

    def stop(self) -> None:
        self._disarm()
        self._faults.clear()

    def _disarm(self, but: tuple[str, ...] = ()) -> None:
        for kind, rule, times in self._armed:
            if kind not in but:
                self._history.counts[kind] += rule.times < times  # Only if it struck.
                self._history.counts["retries exhausted"] += times - rule.times >= 8
                rule.cancel()
        self._armed = [each for each in self._armed if each[0] in but]

    def _before_cluster_call(self, action: str) -> None:
        if len(self._victims) > 1 and not action.endswith("GET"):
            # A write takes a moment to arrive, in which another process can get in first.
            self._victim.process.linger(self._random.choice(_DELAYS))
        self._before(action)

    def _before(self, action: str) -> None:
        victim = self._victim
        if victim.process.fate is Killed:  # Before botocore can retry.
            raise Killed
        victim.calls += 1
        if victim.calls > MOST_CALLS:
            raise Endless
        for due in list(victim.due):
            due.countdown -= action.startswith(due.actions)
            if not due.countdown:
                victim.due.remove(due)
                if due.kinds_after:
                    victim.due.append(_Due(("",), 1, due.kinds_after, []))
                for kind in due.kinds:
                    self._strike(kind, action)

    def _strike(self, kind: str, action: str) -> None:
        line = len(self._history.lines)
        self._history.note(f"  ! {kind} at {action}")
        if rule := self.kinds[kind]():
            self._armed.append((kind, rule, rule.times))
            self._history.lines[line] += f", {rule.times} times" * (rule.times > 1)
        else:
            self._history.count(kind)

    def _server_error(self):
        code, status = self._random.choice(_SERVER_ERRORS)
        return self._faults.fail("*", code, "Try again.", status, self._random.choice(_SPELLS))

    def _busy(self):
        return self._faults.fail(
            *self._random.choice(_BUSY), "Wait.", times=self._random.randint(1, 3)
        )

    def _stale_reads(self):
        return self._faults.stale_reads(self._random.randint(1, 5), within=STALE_SECONDS)

    def _watched(self) -> tuple[str, ...]:
        """With no name, a trouble strikes every watch."""
        resources = self._random.choice(((), ("pods",), ("nodes",), ("poddisruptionbudgets",)))
        self._history.note(f"    of {', '.join(resources) or 'everything'}")
        return resources

    def _lag(self) -> None:
        """Most lags are too short to make a snapshot stale."""
        watches, seconds = self._cluster.watches, self._random.choice((2, 6, 12, 25))
        self._history.note(f"    by {seconds} s")
        watches.lag(seconds, *self._watched())
        self._sandbox.at(self._random.choice((30, 120)), lambda: watches.lag(0))

    def _interrupt(self) -> None:
        process = self._victim.process
        if not self._victim.is_command:
            process.is_interrupted = True
        elif not process.fate:
            process.fate = ControlC


def _fail_anyway(call: Call) -> None:
    raise AwsError("InternalFailure", "Try again.", 500)

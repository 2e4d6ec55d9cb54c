"""Stands in for the threads of `fleetkeel.kube.pump.Pump`: watches run when someone looks."""

import math

from fleetkeel.kube.pump import IDLE_SECONDS


class Pump:
    def __init__(self, steps, now):
        self._now = now
        self._due = dict.fromkeys(steps, -math.inf)
        self._wanted_at = now()
        self._is_stopped = False

    def keep_going(self):
        if self._is_stopped or self._now() - self._wanted_at > IDLE_SECONDS:
            return False
        self._wanted_at = self._now()
        for step, due in self._due.items():
            if due <= self._now():
                self._due[step] = self._now() + step()
        return True

    def stop(self):
        self._is_stopped = True

"""Token buckets, as AWS throttles with."""

from typing import NamedTuple


class Quota(NamedTuple):
    burst: int
    per_second: float


# AWS publishes none for Auto Scaling. This is the one that `low-rate-limit` turns on.
LOW_AUTOSCALING = Quota(20, 2)
# "Request throttling for the Elastic Load Balancing API", for non-mutating actions.
BALANCER_READS = Quota(40, 10)


class RateLimit:
    def __init__(self, quota: Quota, now: float) -> None:
        self._quota, self._tokens, self._filled = quota, float(quota.burst), now

    def admits(self, now: float) -> bool:
        earned = (now - self._filled) * self._quota.per_second
        self._tokens = min(self._tokens + earned, self._quota.burst)
        self._filled = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

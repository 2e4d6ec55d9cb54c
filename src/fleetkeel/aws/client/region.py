"""Everything we call in one region."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, cast

from fleetkeel.aws.autoscaling.groups import GroupReader
from fleetkeel.aws.client.shared_reads import SharedReads
from fleetkeel.aws.client.token_bucket import TokenBucket
from fleetkeel.core.clock import Clock

if TYPE_CHECKING:
    from types_boto3_autoscaling import AutoScalingClient
    from types_boto3_cloudwatch import CloudWatchClient
    from types_boto3_ec2 import EC2Client
    from types_boto3_eks import EKSClient
    from types_boto3_elb import ElasticLoadBalancingClient
    from types_boto3_elbv2 import ElasticLoadBalancingv2Client
    from types_boto3_sts import STSClient

# Half of what Elastic Load Balancing allows an account. The load balancer controller shares that.
BALANCER_BURST = 20
BALANCER_CALLS_PER_SECOND = 5


class Clients(Protocol):
    def client(self, service: str, region: str, *, retrying: bool = True) -> Any: ...

    def account(self, region: str) -> str: ...


class Region:
    """Clients are made on first use: each costs a service model, and EC2's is large."""

    def __init__(self, name: str, clients: Clients, clock: Clock) -> None:
        self.name = name
        self.clock = clock
        self._clients = clients
        self.groups = GroupReader(self, clock)
        self.balancer_quota = TokenBucket(clock, BALANCER_BURST, BALANCER_CALLS_PER_SECOND)
        self.shared_reads = SharedReads(clock)

    @property
    def account(self) -> str:
        return self._clients.account(self.name)

    @property
    def autoscaling(self) -> AutoScalingClient:
        return cast("AutoScalingClient", self._clients.client("autoscaling", self.name))

    @property
    def autoscaling_once(self) -> AutoScalingClient:
        """Never retries: for writes that must not take effect twice."""
        client = self._clients.client("autoscaling", self.name, retrying=False)
        return cast("AutoScalingClient", client)

    @property
    def cloudwatch(self) -> CloudWatchClient:
        return cast("CloudWatchClient", self._clients.client("cloudwatch", self.name))

    @property
    def ec2(self) -> EC2Client:
        return cast("EC2Client", self._clients.client("ec2", self.name))

    @property
    def eks(self) -> EKSClient:
        return cast("EKSClient", self._clients.client("eks", self.name))

    @property
    def elb(self) -> ElasticLoadBalancingClient:
        return cast("ElasticLoadBalancingClient", self._clients.client("elb", self.name))

    @property
    def elbv2(self) -> ElasticLoadBalancingv2Client:
        return cast("ElasticLoadBalancingv2Client", self._clients.client("elbv2", self.name))

    @property
    def ssm(self) -> Any:
        return self._clients.client("ssm", self.name)

    @property
    def sts(self) -> STSClient:
        return cast("STSClient", self._clients.client("sts", self.name))

    @property
    def sts_once(self) -> STSClient:
        """Never retries: for a call that is not worth a wait."""
        return cast("STSClient", self._clients.client("sts", self.name, retrying=False))

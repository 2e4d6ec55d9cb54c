"""One-line set-up of what a group needs. None of it appears in the log of calls."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from fleetkeel.sandbox.autoscaling.actions.tags import described
from fleetkeel.sandbox.eks import backing_groups
from fleetkeel.sandbox.gateway import Gateway
from fleetkeel.sandbox.protocol.messages import DEFAULT_REGION
from fleetkeel.sandbox.world.listeners import STANDING_BALANCER
from fleetkeel.sandbox.world.moto_services import DEFAULT_ACCOUNT
from fleetkeel.sandbox.world.state import World
from fleetkeel.sandbox.world.targets import HealthCheck

IMAGE = "ami-12c6146b"
ALARM_STATES = ("OK", "ALARM", "INSUFFICIENT_DATA")
_METRIC = {
    "Namespace": "Sandbox",
    "MetricName": "Errors",
    "Statistic": "Sum",
    "Period": 60,
    "EvaluationPeriods": 1,
    "Threshold": 0.0,
    "ComparisonOperator": "GreaterThanThreshold",
}


class Fixtures:
    """Asking again for the same name gives the same thing."""

    def __init__(self, world: World, gateway: Gateway) -> None:
        self._moto, self._timeline, self._gateway = world.moto, world.timeline, gateway

    def launch_template(
        self,
        name: str = "nodes",
        instance_type: str = "m5.large",
        region: str = DEFAULT_REGION,
        account: str = DEFAULT_ACCOUNT,
    ) -> str:
        with self._moto.backend("ec2", account, region) as ec2:
            if name not in ec2.launch_template_name_to_ids:
                data = {"ImageId": IMAGE, "InstanceType": instance_type}
                ec2.create_launch_template(name, "", data, {})
            return str(ec2.launch_template_name_to_ids[name])

    def launch_template_version(self, name: str = "nodes", **data: Any) -> str:
        """Adds a version with `data` changed, and returns its number."""
        with self._backend("ec2") as ec2:
            template = ec2.get_launch_template_by_name(name)
            return str(template.create_version(template.latest_version().data | data, "").number)

    def subnets(
        self, count: int = 3, region: str = DEFAULT_REGION, account: str = DEFAULT_ACCOUNT
    ) -> list[str]:
        """Of the default VPC, each in another zone."""
        with self._moto.backend("ec2", account, region) as ec2:
            by_zone = ec2.get_default_subnets()
            return [by_zone[zone].id for zone in sorted(by_zone)[:count]]

    def target_group(
        self,
        name: str = "web",
        region: str = DEFAULT_REGION,
        account: str = DEFAULT_ACCOUNT,
        *,
        listener: bool = True,
        zones: Collection[str] | None = None,
        target_type: str = "instance",
    ) -> str:
        """Its targets are `unused` without a `listener`, or outside `zones` if those are given."""
        with self._moto.backend("elbv2", account, region) as elbv2:
            for existing in elbv2.target_groups.values():
                if existing.name == name:
                    return str(existing.arn)
            vpc = elbv2.ec2_backend.default_vpc.id
            made = elbv2.create_target_group(
                name, protocol="HTTP", port=80, vpc_id=vpc, target_type=target_type
            )
            if listener:
                by_zone = elbv2.ec2_backend.get_default_subnets()
                subnets = [by_zone[zone].id for zone in sorted(zones or by_zone)]
                balancer = elbv2.create_load_balancer(f"for-{made.arn[-16:]}", [], subnets)
                made.load_balancer_arns.append(balancer.arn)
                setattr(made, STANDING_BALANCER, balancer.arn)
            return str(made.arn)

    def healthy_while(
        self,
        target_group: str,
        predicate: Callable[[str], bool],
        interval: float = 10,
        healthy_threshold: int = 2,
        unhealthy_threshold: int = 2,
    ) -> None:
        """Makes `predicate(instance_id)` the health check. Calls wait while it runs."""
        if not interval > 0:
            raise ValueError(f"The interval must be above 0 seconds, not {interval}.")
        check = HealthCheck(predicate, interval, healthy_threshold, unhealthy_threshold)
        with self._timeline.present():
            self._gateway.autoscaling.targets(target_group).use_check(check)
            self._gateway.autoscaling.watch_health()

    def aws_tags(self, group: str, tags: Mapping[str, str]) -> None:
        """Tags a group as AWS's own services do, with keys that the API refuses."""
        region = self._gateway.autoscaling.region(DEFAULT_ACCOUNT, DEFAULT_REGION)
        with self._timeline.present():
            found = region.group({"AutoScalingGroupName": group})
            found.tags |= {k: described(found, {"Key": k, "Value": v}) for k, v in tags.items()}

    def load_balancer(
        self, name: str = "classic", region: str = DEFAULT_REGION, account: str = DEFAULT_ACCOUNT
    ) -> str:
        """A classic one. Returns its name."""
        listener = {"Protocol": "HTTP", "LoadBalancerPort": 80, "InstancePort": 80}
        subnets = self.subnets(region=region, account=account)
        with self._moto.backend("elb", account, region) as elb:
            if name not in elb.load_balancers:
                elb.create_load_balancer(name, [], [listener], subnets=subnets)
        return name

    def eks_cluster(
        self, name: str, endpoint: str | None = None, certificate_authority: str | None = None
    ) -> str:
        """DescribeCluster will give `endpoint` and the base64 `certificate_authority`."""
        with self._backend("eks") as eks:
            if name not in eks.clusters:
                role = f"arn:aws:iam::{DEFAULT_ACCOUNT}:role/cluster"
                cluster = eks.create_cluster(name, role, {"subnetIds": self.subnets()})
                access = {"accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"}}
                self._gateway.eks.clusters.complete(cluster, access)
            cluster = eks.clusters[name]
            cluster.endpoint = endpoint or self._gateway.eks.clusters.endpoint
            if certificate_authority:
                cluster.certificate_authority = {"data": certificate_authority}
        return name

    def eks_endpoint(self, endpoint: str, certificate_authority: str) -> None:
        """As for `eks_cluster`, but for every cluster that anyone creates from now on."""
        clusters = self._gateway.eks.clusters
        clusters.endpoint, clusters.certificate_authority = endpoint, certificate_authority

    def issuer_certificate(self) -> Path:
        """The file to trust in order to reach clusters' OIDC issuer. It lasts until `with` ends."""
        return self._gateway.eks.clusters.issuer.certificate_file()

    def node_group(
        self, cluster: str, name: str, min_size: int = 1, max_size: int = 10, desired_size: int = 1
    ) -> str:
        """An EKS managed node group, or new sizes for it at once. Returns its group's name."""
        sizes = {"minSize": min_size, "maxSize": max_size, "desiredSize": desired_size}
        region = self._gateway.autoscaling.region(DEFAULT_ACCOUNT, DEFAULT_REGION)
        with self._timeline.present(), self._backend("eks") as eks:
            if cluster not in eks.clusters:
                self.eks_cluster(cluster)
            if node_group := eks.clusters[cluster].nodegroups.get(name):
                backing_groups.resize(region, node_group, sizes)
                node_group.scaling_config = sizes
            else:
                role = f"arn:aws:iam::{DEFAULT_ACCOUNT}:role/nodes"
                node_group = eks.create_nodegroup(cluster, role, name, self.subnets(), sizes)
                backing_groups.create(region, node_group)
        return backing_groups.name_of(node_group)

    def alarm(self, name: str, state: str = "OK", composite: bool = False) -> str:
        """A CloudWatch alarm in that state, or a new state for it. Returns its name."""
        if state not in ALARM_STATES:
            raise ValueError(f"The state must be one of {', '.join(ALARM_STATES)}, not {state}.")
        alarms = self._gateway.cloudwatch.alarms(DEFAULT_ACCOUNT, DEFAULT_REGION)
        with self._timeline.present():
            if name not in alarms:
                alarms.put(
                    {"AlarmName": name, **({"AlarmRule": "FALSE"} if composite else _METRIC)}
                )
            alarms.set_state({"AlarmName": name, "StateValue": state, "StateReason": "Scripted."})
        return name

    def _backend(self, service: str) -> AbstractContextManager[Any]:
        return self._moto.backend(service, DEFAULT_ACCOUNT, DEFAULT_REGION)

"""Which VPC and zones a group is in."""

from collections.abc import Set

from fleetkeel.aws.client.region import Region


def vpc(aws: Region, subnets: Set[str]) -> str | None:
    """The default VPC if there are no subnets. None if they have all been deleted."""
    name, values = ("subnet-id", sorted(subnets)) if subnets else ("default-for-az", ["true"])
    found = aws.ec2.describe_subnets(Filters=[{"Name": name, "Values": values}])["Subnets"]
    return found[0]["VpcId"] if found else None


def zones(aws: Region, subnets: Set[str]) -> set[str]:
    found = aws.ec2.describe_subnets(Filters=[{"Name": "subnet-id", "Values": sorted(subnets)}])
    return {each["AvailabilityZone"] for each in found["Subnets"]}

"""A region with many target groups, and what is asked of its load balancers."""


def target_groups_elsewhere(sandbox, count):
    vpc = sandbox.client("ec2").create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    create = sandbox.client("elbv2").create_target_group
    made = [create(Name=f"far{n}", Protocol="HTTP", Port=80, VpcId=vpc) for n in range(count)]
    return [each["TargetGroups"][0]["TargetGroupArn"] for each in made]


def elb_calls(sandbox):
    return [call for call in sandbox.reads() if call.service in ("elb", "elbv2")]


def busiest_ten_seconds(calls):
    return max(sum(first.time <= e.time < first.time + 10 for e in calls) for first in calls)

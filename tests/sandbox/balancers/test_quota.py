"""The figures are those of "Request throttling for the Elastic Load Balancing API"."""

import pytest
from botocore.exceptions import ClientError

from devtools.driver import connect


def check_admits_only(fleet, service, count):
    client = connect(fleet.sandbox).session.client(service, "us-east-1", retrying=False)
    for _ in range(count):
        client.describe_load_balancers()
    with pytest.raises(ClientError, match=r"ThrottlingException.*Rate exceeded"):
        client.describe_load_balancers()


def test_reads_have_a_burst_of_40_and_then_10_a_second_in_each_version(fleet):
    check_admits_only(fleet, "elbv2", 40)
    check_admits_only(fleet, "elb", 40)
    fleet.clock.advance(1)
    check_admits_only(fleet, "elbv2", 10)

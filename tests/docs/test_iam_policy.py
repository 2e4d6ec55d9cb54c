import ast
import json
import re

import botocore.session
from botocore import xform_name

from devtools.toolchain import ROOT
from fleetkeel.aws.client.session import iam_action

SERVICES = {
    "autoscaling": "autoscaling",
    "autoscaling_once": "autoscaling",
    "cloudwatch": "cloudwatch",
    "ec2": "ec2",
    "eks": "eks",
    "elb": "elb",
    "elbv2": "elbv2",
    "ssm": "ssm",
}
# The self-test has a policy of its own.
PRODUCT = [
    path
    for path in (ROOT / "src").rglob("*.py")
    if {"sandbox", "selftest"}.isdisjoint(path.relative_to(ROOT).parts)
]


def is_client(node):
    is_of_a_region = isinstance(node, ast.Attribute) and node.attr in SERVICES
    return is_of_a_region and re.search("(aws|region)$", ast.unparse(node.value))


def operations_used(tree):
    """Every use of a client must name its operation on the spot, or this could miss one."""
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for client in filter(is_client, ast.walk(tree)):
        method = parents[client]
        assert isinstance(method, ast.Attribute), f"line {client.lineno} passes a client around"
        name = parents[method].args[0].value if method.attr == "get_paginator" else method.attr
        yield SERVICES[client.attr], name


def test_the_documented_policy_is_exactly_what_the_code_calls():
    session, called = botocore.session.get_session(), set()
    for service, name in {
        use for p in PRODUCT for use in operations_used(ast.parse(p.read_text()))
    }:
        model = session.get_service_model(service)
        (operation,) = (each for each in model.operation_names if xform_name(each) == name)
        called.add(iam_action(model.signing_name, operation))
    page = (ROOT / "docs/reference/access.md").read_text()
    policy = json.loads(page.split("```json")[1].split("```")[0])
    assert {action for statement in policy["Statement"] for action in statement["Action"]} == called

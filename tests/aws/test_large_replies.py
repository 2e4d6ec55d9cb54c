import pytest
from botocore.exceptions import ClientError

from fleetkeel.aws.client import large_replies
from tests.engine.world import World


@pytest.fixture
def world():
    world = World()
    world.arn = world.sandbox.target_group()
    world.add("blue", 3, TargetGroupARNs=[world.arn])
    tag = {"ResourceId": "blue", "Key": "a<b", "Value": "", "PropagateAtLaunch": True}
    world.sandbox.call("CreateOrUpdateTags", Tags=[{**tag, "ResourceType": "auto-scaling-group"}])
    world.add("green")
    return world


def parsed(service, operation, body, world):
    """What is taken out of a body, and what is left for botocore."""
    model = getattr(world.aws, service).meta.service_model.operation_model(operation)
    response, taken = {"status_code": 200, "body": body}, {}
    large_replies.parse(
        operation_model=model, response_dict=response, customized_response_dict=taken
    )
    return taken, response["body"]


@pytest.mark.parametrize("service", ["autoscaling", "elbv2"])
def test_it_gives_what_botocore_alone_gives(world, service):
    def read(client):
        if service == "elbv2":
            return client.describe_target_health(TargetGroupArn=world.arn)
        return client.describe_auto_scaling_groups(MaxRecords=1)

    ours, taken = getattr(world.aws, service), []
    ours.meta.events.register_last(
        "before-parse", lambda **event: taken.append(event["customized_response_dict"])
    )
    found, expected = read(ours), read(world.sandbox.client(service))
    assert found.pop("ResponseMetadata").keys() == expected.pop("ResponseMetadata").keys()
    assert [found] == [expected] == taken


def test_an_error_is_left_to_botocore(world):
    with pytest.raises(ClientError, match="TargetGroupNotFound"):
        world.aws.elbv2.describe_target_health(TargetGroupArn=world.arn[:-1] + "x")


def health(members):
    result = f"<TargetHealthDescriptions>{members}</TargetHealthDescriptions>"
    wrapper = "DescribeTargetHealthResult"
    return f'<Response xmlns="urn:x">\n <{wrapper}>\n  {result}</{wrapper}></Response>'.encode()


def test_members_that_the_model_lacks_are_ignored(world):
    body = health("\n<member>\n <Target><Id>i-1</Id><New><A/></New></Target></member>\n")
    taken, _ = parsed("elbv2", "DescribeTargetHealth", body, world)
    assert taken == {"TargetHealthDescriptions": [{"Target": {"Id": "i-1"}}]}


@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", b"<html/>", health("<member><Target><Port>x</Port></Target></member>")],
)
def test_an_unusual_body_is_left_to_botocore(world, body):
    assert parsed("elbv2", "DescribeTargetHealth", body, world) == ({}, body)

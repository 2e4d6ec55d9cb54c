"""Where an EKS cluster is, and a token for it."""

import base64
from typing import Any

from botocore.exceptions import ClientError

from fleetkeel.aws.client import errors
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.cluster import NoSuchCluster
from fleetkeel.core.problems import Problem, Refusal

_CLUSTER_HEADER = "x-k8s-aws-id"


def locate(aws: Region, name: str) -> tuple[str, str]:
    """Its API server's address, and its certificate authority in base64."""
    try:
        cluster = aws.eks.describe_cluster(name=name)["cluster"]
    except ClientError as error:
        if errors.code(error) != "ResourceNotFoundException":
            raise
        detail = f'{aws.name} has no EKS cluster "{name}". Check the name, region and account.'
        raise NoSuchCluster(Problem("Unknown cluster", detail)) from error
    if not cluster.get("endpoint"):
        detail = f'EKS cluster "{name}" is {cluster["status"]} and has no endpoint. Try later.'
        raise Refusal(Problem("Cannot reach Kubernetes", detail))
    return cluster["endpoint"], cluster["certificateAuthority"]["data"]


def token(aws: Region, name: str) -> str:
    """A signed request for our identity, which EKS sends to STS. Making it calls nobody."""
    events = aws.sts.meta.events
    events.register("provide-client-params.sts.GetCallerIdentity", _set_aside, "eks-token-1")
    events.register("before-sign.sts.GetCallerIdentity", _sign_cluster_name, "eks-token-2")
    url = aws.sts.generate_presigned_url(
        "get_caller_identity", {_CLUSTER_HEADER: name}, ExpiresIn=60, HttpMethod="GET"
    )
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


def _set_aside(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    if _CLUSTER_HEADER in params:
        context[_CLUSTER_HEADER] = params.pop(_CLUSTER_HEADER)


def _sign_cluster_name(request: Any, **_: Any) -> None:
    if _CLUSTER_HEADER in request.context:
        request.headers[_CLUSTER_HEADER] = request.context[_CLUSTER_HEADER]

"""The real hashicorp/aws, with its schema cut down to the types that the tests use.

In every command, Terraform hashes the provider's 1.3 GB and decodes the schema of its thousands of
types, which is most of the command's work. Here it hashes a script, and gets a stored part of that
schema. The real program still validates, plans and applies. tests/release/test_install.py and the
benchmarks use it whole.
"""

import hashlib
import shlex
import sys
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.wrappers_pb2 import StringValue

from devtools import toolchain
from devtools.conformance import relay
from devtools.workspace import Workspace
from fleetkeel.provider.protocol.server import COOKIE

# Terraform says that the provider "does not support" a type that is missing here.
TYPES = (
    "aws_autoscaling_attachment",
    "aws_autoscaling_group",
    "aws_autoscaling_group_tag",
    "aws_autoscaling_lifecycle_hook",
    "aws_autoscaling_traffic_source_attachment",
    "aws_eks_access_entry",
    "aws_eks_cluster_auth",
    "aws_eks_node_group",
    "aws_iam_group",
    "aws_iam_instance_profile",
    "aws_iam_role",
    "aws_iam_role_policy",
    "aws_iam_role_policy_attachment",
    "aws_launch_template",
    "aws_lb_target_group",
    "aws_partition",
    "aws_security_group",
    "aws_sqs_queue",
    "aws_vpc",
    "aws_vpc_security_group_egress_rule",
    "aws_vpc_security_group_ingress_rule",
)
# For each call, the fields of its answer that have an entry for each type. In a schema, those are
# resources, data sources, ephemeral resources, lists and actions.
_BY_TYPE = {"GetSchema": (2, 3, 8, 9, 11), "GetResourceIdentitySchemas": (1,)}


def offer(workspace: Workspace, version: str = toolchain.AWS_PROVIDER_VERSION) -> Workspace:
    """Lets the workspace install it as hashicorp/aws, and returns the workspace."""
    workspace.add_mirror(_mirror(version))
    workspace.environment["TF_DISABLE_PLUGIN_TLS"] = "1"
    return workspace


def _mirror(version: str) -> Path:
    whole = toolchain.provider_mirror("aws", version)
    recipe = Path(__file__).read_bytes() + f"{sys.executable} {whole}".encode()
    home = toolchain.ROOT / ".cache" / "abridged" / hashlib.sha256(recipe).hexdigest()[:12]
    with toolchain.lock("abridged"):
        if not (home / ".ready").exists():
            _build(whole, home)
            (home / ".ready").touch()
    return home / "mirror"


def _build(whole: Path, home: Path) -> None:
    programs = sorted(whole.glob("*/hashicorp/aws/*/*/*"))
    _store_answers(programs[0], home / "answers")
    command = [sys.executable, "-P", relay.__file__, str(programs[0]), str(home / "answers")]
    for program in programs:
        script = home / "mirror" / program.relative_to(whole)
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
        script.chmod(0o755)


def _store_answers(program: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    provider = relay.Provider(str(program), {"TF_PLUGIN_MAGIC_COOKIE": COOKIE})
    try:
        for method, numbers in _BY_TYPE.items():
            try:
                answer = provider.call(f"/{relay.SERVICE}/{method}", b"")
            except grpc.RpcError as error:
                if error.code() is grpc.StatusCode.UNIMPLEMENTED:  # Version 5 has no identities.
                    continue
                raise
            (folder / method).write_bytes(_abridge(answer, numbers))
    finally:
        provider.stop()


def _abridge(answer: bytes, numbers: tuple[int, ...]) -> bytes:
    message = _with_lists_at(numbers).FromString(answer)
    for _, entries in message.ListFields():
        # An entry of a map has its key in field 1, where a StringValue has its value.
        entries[:] = [each for each in entries if StringValue.FromString(each).value in TYPES]
    return message.SerializeToString()


def _with_lists_at(numbers: tuple[int, ...]) -> type:
    """A message that reads those fields as lists of bytes, and passes the others on unread."""
    file = descriptor_pb2.FileDescriptorProto(name="answer.proto")
    fields = file.message_type.add(name="Answer").field
    for number in numbers:
        fields.add(name=f"list_{number}", number=number, type="TYPE_BYTES", label="LABEL_REPEATED")
    return message_factory.GetMessages([file])["Answer"]

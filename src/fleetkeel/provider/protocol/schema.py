"""Our tables as the plugin protocol's schemas."""

import json

from fleetkeel.core.schema.field import Field, Fields, Kind, Role
from fleetkeel.provider.protocol import messages_pb2 as pb

_TYPES = {
    Kind.STRING: "string",
    Kind.INTEGER: "number",
    Kind.NUMBER: "number",
    Kind.BOOL: "bool",
    Kind.STRING_SET: ["set", "string"],
    Kind.STRING_LIST: ["list", "string"],
    Kind.INTEGER_LIST: ["list", "number"],
    Kind.STRING_MAP: ["map", "string"],
}
_NESTING = {
    Kind.BLOCK: pb.LIST,
    Kind.BLOCK_LIST: pb.LIST,
    Kind.BLOCK_SET: pb.SET,
    Kind.OBJECT: pb.SINGLE,
}


def schema(fields: Fields, description: str, version: int = 0) -> pb.Schema:
    return pb.Schema(version=version, block=_block(fields, description))


def _block(fields: Fields, description: str) -> pb.Block:
    return pb.Block(
        attributes=[_attribute(field) for field in fields.values() if not field.is_block],
        block_types=[_nested(field) for field in fields.values() if field.is_block],
        description=description,
        description_kind=pb.MARKDOWN,
    )


def _attribute(field: Field) -> pb.Attribute:
    # The SDK of hashicorp/aws declares `id` as optional, and the schemas must agree.
    is_read_only = field.role is Role.OUTPUT and not field.computed
    return pb.Attribute(
        name=field.name,
        type=json.dumps(_TYPES[field.kind]).encode(),
        description=field.description,
        description_kind=pb.MARKDOWN,
        required=field.required,
        optional=not field.required and not is_read_only,
        computed=field.computed or is_read_only,
        sensitive=field.sensitive,
    )


def _nested(field: Field) -> pb.NestedBlock:
    return pb.NestedBlock(
        type_name=field.name,
        block=_block(field.fields, field.description),
        nesting=_NESTING[field.kind],
        min_items=int(field.required),
        max_items=int(field.kind is Kind.BLOCK),
    )

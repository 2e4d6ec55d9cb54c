"""Our part of the plugin protocol, against the stubs of the whole of it in the `tf` package."""

import pytest
from tf.gen import tfplugin_pb2 as whole

from devtools import stubs
from fleetkeel.core.problems import Problem, Refusal
from fleetkeel.engine.clock import SystemClock
from fleetkeel.provider.protocol import messages_pb2 as pb
from fleetkeel.provider.protocol import server
from fleetkeel.provider.protocol.service import Service

CALLS = [name for name, call in vars(pb).items() if hasattr(call, "Request")]


def assert_is_part_of(ours, theirs, seen):
    if ours.full_name in seen:  # Blocks hold blocks.
        return
    seen.add(ours.full_name)
    for field in ours.fields:
        other = theirs.fields_by_name[field.name]
        assert shape(field) == shape(other), field.full_name
        if field.message_type:
            assert_is_part_of(field.message_type, other.message_type, seen)
        if field.enum_type:
            assert constants(field.enum_type) <= constants(other.enum_type), field.full_name


def shape(field):
    # Only a field that has presence is sent when it is zero, as the index of a first element is.
    return field.number, field.type, field.label, field.has_presence


def constants(enum):
    return {(each.name, each.number) for each in enum.values if each.number}


@pytest.mark.parametrize("side", ["Request", "Response"])
@pytest.mark.parametrize("call", CALLS)
def test_each_field_is_the_protocols(call, side):
    ours, theirs = (getattr(getattr(module, call), side).DESCRIPTOR for module in (pb, whole))
    assert_is_part_of(ours, theirs, set())


def test_the_service_has_the_protocols_name_and_a_method_for_each_call():
    service = whole.DESCRIPTOR.services_by_name["Provider"]
    assert service.full_name == server.SERVICE
    assert set(CALLS) == set(service.methods_by_name) & set(vars(Service))


def test_the_compiled_files_are_those_that_make_stubs_writes(tmp_path):
    stubs.compile_into(tmp_path)
    for name in ("messages_pb2.py", "messages_pb2.pyi"):
        path = stubs.DEFINITION.with_name(name)
        assert (stubs.SOURCES / path).read_text() == (tmp_path / path).read_text()


def diagnostic_for(problem):
    """As Terraform would read it."""

    class Refusing(Service):
        def GetFunctions(self, _):
            raise Refusal(problem)

    response = Refusing(SystemClock()).call("GetFunctions", None, pb.GetFunctions.Response)
    (diagnostic,) = whole.GetFunctions.Response.FromString(response.SerializeToString()).diagnostics
    return diagnostic


def test_the_first_element_of_a_list_can_be_pointed_at():
    steps = diagnostic_for(Problem("Bad", "Mend it.", path=("tag", 0))).attribute.steps
    assert [step.WhichOneof("selector") for step in steps] == ["attribute_name", "element_key_int"]


def test_a_problem_with_no_path_points_at_nothing():
    assert not diagnostic_for(Problem("Bad", "Mend it.")).HasField("attribute")


def test_a_file_name_that_is_not_utf_8_is_reported():
    assert diagnostic_for(Problem("Bad", "caf\udce9")).detail == "caf\\udce9"

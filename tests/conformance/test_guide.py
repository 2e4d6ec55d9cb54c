"""Follows docs/reference/adopting.md, with the selected programs and the oldest supported."""

import re

import pytest

from devtools import toolchain
from devtools.conformance import cases, journey
from devtools.conformance.stack import FLEETKEEL
from tests.conformance import clis

pytestmark = pytest.mark.conformance

GUIDE = (toolchain.ROOT / "docs/reference/adopting.md").read_text()
BLOCKS = re.findall(r"^```hcl\n# (.+)\n((?s:.*?))^```", GUIDE, re.MULTILINE)
FILES = dict(BLOCKS)
PLAN = re.search(r"^```text\n((?s:.*?))^```", GUIDE, re.MULTILINE)[1]
VARIABLES = 'variable "launch_template_id" {}\nvariable "subnet_ids" {}\n'
ADOPTED = FILES["main.tf"]
UNADOPTED = re.sub(r"^ *provider = fleetkeel.*\n", "", ADOPTED, flags=re.MULTILINE)


@pytest.fixture(params=list({each.id: each for each in clis.selected() + clis.oldest()}.values()))
def stack(request, tmp_path):
    with journey.still_stack(tmp_path, toolchain.program(*request.param)) as stack:
        yield stack


def start(stack, *files):
    for name in ("providers.tf", *files):
        stack.workspace.write(FILES[name], name)
    stack.workspace.write(VARIABLES, "variables.tf")
    subnets = stack.sandbox.subnets()
    stack.workspace.set_variables(launch_template_id=stack.names["nodes"], subnet_ids=subnets)
    stack.workspace.init()


def test_every_example_has_a_name_that_these_tests_use():
    assert GUIDE.count("```hcl") == len(BLOCKS)
    mains = {"main.tf", "main.tf, on leaving", "main.tf, with neighbours"}
    assert set(FILES) == {"providers.tf", "import.tf", "moved.tf", *mains}


def test_the_guide_adopts_imports_moves_and_leaves_without_a_write(stack):
    start(stack)
    stack.workspace.write(UNADOPTED)
    stack.apply()
    stack.scale("workers", 45)
    created = len(stack.sandbox.writes())

    renaming = stack.copy("moved")
    renaming.workspace.write(ADOPTED.replace('"workers" {', '"nodes" {'))
    renaming.workspace.write(FILES["moved.tf"], "moved.tf")
    assert renaming.apply().changes() == {"nodes": {"effective_policy"}}

    importing = stack.beside("import")
    start(importing, "main.tf", "import.tf")
    assert importing.apply().changes() == {"workers": {"effective_policy"}}

    stack.workspace.write(ADOPTED)
    shown = stack.apply().run.text
    assert [part for part in PLAN.split("...") if " ".join(part.split()) not in shown] == []

    stack.workspace.write(FILES["main.tf, on leaving"])
    assert stack.plan().run.code == 0
    assert stack.sandbox.writes()[created:] == []


def test_every_configuration_is_created_and_destroyed(stack):
    done = journey.stage(stack, FLEETKEEL, cases.groups("create"))
    assert (done.apply.run.code, done.plan.run.code) == (0, 0), done.plan.run.output
    # Termination hooks need time to pass.
    stack.sandbox.before("Describe*", lambda _: stack.sandbox.clock.advance(600), times=None)
    assert stack.apply("-destroy").state == {}
    for state in done.apply.state.values():
        assert stack.sandbox.group(state["name"], state["region"]) is None

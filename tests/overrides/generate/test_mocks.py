"""`terraform test` stays away from AWS after an adoption."""

import pytest

from devtools import toolchain
from devtools.conformance import abridged
from fleetkeel.core.problems import Refusal
from fleetkeel.overrides.commands.adopt import survey
from fleetkeel.provider import launcher
from fleetkeel.sandbox import Sandbox
from tests.overrides.helpers import GROUP, terraform_of, workspace

TEST = """mock_provider "aws" {
  mock_resource "aws_autoscaling_group" {
    defaults = { arn = "mocked" }
  }

  mock_data "aws_region" {
    defaults = { name = "nowhere" }
  }
}

run "create" {
  assert {
    condition     = aws_autoscaling_group.this.arn == "mocked"
    error_message = "The group is real."
  }
}
"""
NAME = "tests/main.tftest.hcl"


@pytest.mark.conformance
def test_a_mocked_test_stays_mocked_and_release_restores_it(tmp_path, cli):
    with Sandbox() as sandbox:
        work = abridged.offer(workspace(tmp_path, cli, sandbox.environment()))
        work.write('provider "aws" {}\n' + GROUP)
        work.write(TEST, NAME)
        work.fleetkeel("adopt")
        assert "1 passed, 0 failed" in work.run("test").text
        assert list(sandbox.calls) == []

        work.write(TEST, "tests/later.tftest.hcl")
        warned = work.fleetkeel("sync").text
        assert "later.tftest.hcl:1:1" in warned
        assert 'Add mock_provider "fleetkeel" {} to the file' in warned
        work.fleetkeel("release")
    assert (work.path / NAME).read_text() == TEST


def test_aliases_and_a_tests_own_provider_blocks_are_copied(tmp_path):
    work = workspace(tmp_path, toolchain.program("terraform"))
    work.write(GROUP)
    work.write('mock_provider "aws" { alias = "a" }\nprovider "aws" { profile = "test" }\n', NAME)
    added = survey(terraform_of(work), launcher.install).additions[work.path / NAME]
    assert sorted(added) == [
        'mock_provider "fleetkeel" { # adopted\n  alias = "a"\n}',
        'provider "fleetkeel" { # adopted\n  profile = "test"\n}',
    ]


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        (
            NAME,
            'run "a" {\nproviders = { aws = aws.fake }\n}',
            ":2:1: .*fleetkeel = fleetkeel.fake",
        ),
        ("a.tftest.json", '{"mock_provider": {"aws": {}}}', '.*Add mock_provider "fleetkeel"'),
    ],
)
def test_what_adopt_cannot_edit_is_refused_with_the_line_to_add(local, name, text, remedy):
    local.write(GROUP)
    local.write(text, name)
    with pytest.raises(Refusal, match=name + remedy):
        survey(terraform_of(local), launcher.install)

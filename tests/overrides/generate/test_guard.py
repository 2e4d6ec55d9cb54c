import json
import shutil
import subprocess

import pytest

from devtools import toolchain
from devtools.conformance import abridged
from fleetkeel.overrides.commands.sync import sync
from tests.overrides.helpers import (
    GROUP,
    OVERRIDE,
    assert_guard_stops,
    on_one_cli,
    rule,
    terraform_of,
    with_database,
    workspace,
)

SPEC = rule("database*", "terraform_data.*", "ignore_changes = [input]")
B, C = (f'resource "terraform_data" "{name}" {{}}' for name in "bc")


def test_a_colleague_with_a_fresh_checkout_is_stopped_whatever_they_run(database):
    database.write(SPEC, "fleetkeel.hcl")
    database.fleetkeel("init")
    database.apply()
    database.run("plan", "-destroy", "-out=saved")
    shutil.rmtree(database.path / ".terraform")
    database.init()

    assert_guard_stops(database.plan())
    assert_guard_stops(database.plan("-target=module.database"))
    assert_guard_stops(database.plan("-refresh-only"))
    assert_guard_stops(database.plan("-var=fleetkeel_guard=false"))
    assert_guard_stops(database.apply(check=False))
    assert_guard_stops(database.destroy(check=False))
    assert len(database.resources()) == 3

    database.fleetkeel("sync")
    assert "3 destroyed" in database.run("apply", "saved").text


def test_whatever_makes_the_overrides_stale_stops_a_plan_until_they_are_synced(database):
    def edit(name, old, new):
        text = (database.path / name).read_text()
        assert old in text
        database.write(text.replace(old, new), name)

    def add_module():
        database.write('module "database2" { source = "./own" }', "second.tf")
        database.write(rule("", "terraform_data.a", "ignore_changes = [id]"), "own/main.tf")
        database.init()

    database.write(SPEC, "fleetkeel.hcl")
    database.fleetkeel("init")
    for spoil in [
        lambda: edit("fleetkeel.hcl", "[input]", "[triggers_replace]"),
        lambda: edit(f".terraform/modules/database/{OVERRIDE}", "input.size, ", ""),
        lambda: database.run("init", "-upgrade"),
        add_module,
        lambda: edit("own/main.tf", "[id]", "[id, input]"),
        lambda: database.write('resource "terraform_data" "b" {}', "own/more.tf"),
        lambda: database.write(rule("", "terraform_data.b"), "own/zzz_override.tf"),
        lambda: edit("own/main.tf", "ignore_changes", "#   ignore_changes"),
        lambda: edit("own/main.tf", "#   ignore_changes", "ignore_changes"),
        lambda: edit("own/more.tf", 'resource "terraform_data" "b" {}', f"{B}\n/*\n{C}\n*/"),
        lambda: edit("own/more.tf", f"/*\n{C}\n*/", C),
        lambda: (database.path / "second.tf").unlink(),
        add_module,
    ]:
        spoil()
        assert_guard_stops(database.plan())
        assert sync(terraform_of(database)).changes
        assert database.plan().code == 2


def test_a_provider_route_or_version_that_an_override_replaces_is_watched(work):
    call = 'module "m" {\n  source = "./m"\n  #   providers = { null = null.a }\n}\n'
    root = 'provider "null" { alias = "a" }\nprovider "null" { alias = "b" }\n' + call
    work.write(root)
    work.write(rule("", "null_resource.a"), "m/main.tf")
    work.write(rule("m", "null_resource.a", "", "provider = null.b"), "fleetkeel.hcl")
    work.fleetkeel("init")
    work.write(root.replace("#", ""))
    assert_guard_stops(work.plan())
    work.fleetkeel("sync")
    pinned = 'required_providers {\n null = { source = "hashicorp/null", version = "3.3.0" }\n}'
    work.write(f"terraform {{\n{pinned}\n}}", "m/versions.tf")
    assert_guard_stops(work.plan())


@on_one_cli
def test_a_guard_without_its_spec_stays_and_without_both_the_overrides_go(database):
    database.write(SPEC, "fleetkeel.hcl")
    database.environment["TF_CLI_ARGS"] = "-input=false"
    database.fleetkeel("init")
    (database.path / "fleetkeel.hcl").unlink()
    for command in ("init", "sync"):
        assert "The spec is missing" in database.fleetkeel(command, check=False).text
    assert_guard_stops(database.plan())

    (database.path / "fleetkeel_guard.tf").unlink()
    database.fleetkeel("init")
    assert list(database.path.rglob(OVERRIDE)) == []


def test_everyday_edits_and_a_plain_init_need_no_sync(work):
    resource = rule("", "terraform_data.a", "ignore_changes = [id]", "input = 1")
    work.write(resource)
    work.write(rule("", "terraform_data.a", "ignore_changes = [triggers_replace]"), "fleetkeel.hcl")
    work.fleetkeel("init")
    work.write(resource.replace("1", "2") + 'resource "null_resource" "b" {}\n')
    work.write('output "o" { value = 1 }', "outputs.tf")
    (work.path / ".#main.tf").symlink_to("an editor's lock")
    work.init()
    assert work.plan().code == 2
    work.fleetkeel("sync", "--check")


def test_the_guard_follows_the_data_directory(database):
    database.write(SPEC, "fleetkeel.hcl")
    database.environment["TF_DATA_DIR"] = str(database.home / "data dir")
    database.fleetkeel("init")
    assert (database.home / "data dir/modules/database" / OVERRIDE).exists()
    assert not (database.path / ".terraform").exists()
    assert database.plan().code == 2

    del database.environment["TF_DATA_DIR"]
    database.init()
    assert_guard_stops(database.plan())
    assert "Several data directories" in database.fleetkeel("sync").text
    assert database.plan().code == 2

    database.environment["TF_DATA_DIR"] = "../data dir"
    database.run("get", "-update")
    assert_guard_stops(database.plan())


@pytest.mark.conformance
@pytest.mark.parametrize("release", [("terraform", "1.5.7"), ("tofu", "1.9.1")], ids=" ".join)
def test_the_guard_works_on_the_oldest_supported_releases(tmp_path, release):
    work = with_database(workspace(tmp_path, toolchain.program(*release)))
    work.write(SPEC + rule("database.replica", "*.*", "ignore_changes = all"), "fleetkeel.hcl")
    work.fleetkeel("init")
    work.apply()
    assert work.plan("-var=settings={ size = 7 }").code == 0
    work.run("init", "-upgrade")
    assert_guard_stops(work.plan())
    assert_guard_stops(work.destroy(check=False))


def test_a_colleague_who_pulls_the_removal_of_the_spec_is_stopped_until_they_sync(database):
    database.write(SPEC, "fleetkeel.hcl")
    database.fleetkeel("init")
    for name in ("fleetkeel.hcl", "fleetkeel_guard.tf"):
        (database.path / name).unlink()
    database.init()
    stopped = database.plan()
    assert (stopped.code, "no longer asks for" in stopped.text) == (1, True)
    database.fleetkeel("init")
    assert (database.plan().code, list(database.path.rglob("zz_*"))) == (2, [])


@pytest.mark.conformance
def test_a_saved_plan_keeps_its_overrides_in_a_checkout_that_is_not_synced(database):
    database.write(rule("database", "*.main", "", 'input = "given"'), "fleetkeel.hcl")
    database.fleetkeel("init")
    database.run("plan", "-out=saved")
    shutil.rmtree(database.path / ".terraform")
    database.init()
    changes = json.loads(database.run("show", "-json", "saved").stdout)["resource_changes"]
    planned = [each["change"]["after"]["input"] for each in changes if each["name"] == "main"]
    assert planned == ["given"]
    assert_guard_stops(database.run("apply", "saved", check=False))
    # The guard fails the job, but not always before the plan has been applied.
    applied = [each for each in database.resources() if each["name"] == "main"]
    assert all(each["instances"][0]["attributes"]["input"]["value"] == "given" for each in applied)


def test_a_line_full_of_comment_marks_takes_linear_time(local):
    # Quadratic time would be an hour.
    local.write(rule("", "terraform_data.a", "", f'input = "{"a://b#c/" * 250_000}"'))
    local.write(rule("", "terraform_data.a", "ignore_changes = [input]"), "fleetkeel.hcl")
    assert local.path / OVERRIDE in sync(terraform_of(local)).changes


@pytest.mark.conformance
def test_tflint_finds_nothing_in_generated_files(tmp_path):
    work = abridged.offer(workspace(tmp_path, toolchain.program("tofu")))
    aws = 'required_providers {\naws = { source = "hashicorp/aws", version = ">= 5" }\n}'
    module = f'terraform {{\nrequired_version = ">= 1.5"\n{aws}\n}}\n{GROUP}'
    work.write(f'{module}provider "aws" {{}}\nmodule "m" {{ source = "./m" }}')
    work.write(module + "locals { unused = 1 }", "m/main.tf")
    work.fleetkeel("adopt")
    command = [toolchain.program("tflint"), "--recursive", "--format=json"]
    done = subprocess.run(command, cwd=work.path, env=work.environment, capture_output=True)
    found = json.loads(done.stdout)
    assert found["errors"] == []
    assert [each["message"] for each in found["issues"]] == [
        "local.unused is declared but not used"
    ]

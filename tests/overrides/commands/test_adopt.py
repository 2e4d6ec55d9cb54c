"""What `adopt` writes and `release` takes out, short of running hashicorp/aws."""

import json
import shutil

import pytest

from devtools import toolchain
from devtools.conformance import abridged
from fleetkeel import __version__
from fleetkeel.core.problems import Refusal
from fleetkeel.overrides.commands import sync
from fleetkeel.overrides.commands.adopt import survey
from fleetkeel.overrides.files import Transaction
from fleetkeel.overrides.formats import FLEETKEEL_SOURCE
from fleetkeel.overrides.generate import adopted_entries, holds
from fleetkeel.provider import launcher
from fleetkeel.sandbox import Sandbox
from tests.overrides.helpers import (
    GROUP,
    OVERRIDE,
    on_one_cli,
    publish,
    rule,
    snapshot,
    terraform_of,
    updates,
    workspace,
)
from tests.overrides.test_formats import SAMPLES

PROVIDER = """
provider "aws" {
  region            = var.region # not copied
  access_key        = "AKIA"
  secret_key        = "hunter2"
  s3_use_path_style = true

  default_tags {
    tags = { team = "a" }
  }

  dynamic "assume_role" {
    for_each = var.roles
    content {
      role_arn = assume_role.value
      tags = {
        by = "$${us}"
      }
    }
  }

  endpoints {
    s3  = "http://127.0.0.1:9"
    sts = "http://127.0.0.1:9"
  }
}
"""
MIRRORED = """provider "fleetkeel" { # adopted
  region     = var.region
  access_key = "AKIA"
  secret_key = "hunter2"

  dynamic "assume_role" {
    for_each = var.roles

    content {
      role_arn = assume_role.value

      tags = {
        by = "$${us}"
      }
    }
  }

  endpoints {
    sts = "http://127.0.0.1:9"
  }
}
"""


def adopt(work):
    adoption = survey(terraform_of(work), launcher.install)
    with Transaction() as transaction:
        transaction.apply(adoption.changes)
    return adoption


def test_we_know_the_provider_by_the_launchers_address():
    assert FLEETKEEL_SOURCE == launcher.SOURCE


@on_one_cli
def test_a_dry_run_shows_the_files_without_secrets_and_writes_nothing(work):
    work.write(PROVIDER + GROUP)
    before = snapshot(work.home)
    shown = work.fleetkeel("adopt", "--dry-run")
    assert "Would adopt aws_autoscaling_group.this" in shown.text
    assert "heed_changes = [desired_capacity]" in shown.text
    assert "default_tags is not copied" in shown.text
    assert "s3_use_path_style, endpoints.s3" in shown.text
    assert "Secret copied" in shown.text
    assert "hunter2" not in shown.text
    for slip in ("--dryrun", "-help"):
        assert work.fleetkeel("adopt", slip, check=False).code == 1
    assert snapshot(work.home) == before


@pytest.fixture
def root(tmp_path):
    return workspace(tmp_path, toolchain.program("terraform"))


def test_a_provider_block_is_copied_once_and_later_groups_are_added(root):
    root.write(PROVIDER + GROUP)
    adopt(root)
    assert adopt(root).changes == {}
    root.write(GROUP.replace("this", "later"), "later.tf")
    assert adopt(root).groups == ["aws_autoscaling_group.later"]
    assert (root.path / "fleetkeel_providers.tf").read_text().partition("\n\n")[2] == MIRRORED


def test_a_provider_block_in_json_is_copied_as_hcl(root):
    block = {"region": '${lookup(var.m, "a")}-"1"', "assume_role": [{"role_arn": "arn"}]}
    root.write(json.dumps({"provider": {"aws": [block]}}), "providers.tf.json")
    root.write(GROUP)
    adopt(root)
    copy = " ".join((root.path / "fleetkeel_providers.tf").read_text().split())
    assert r'region = "${lookup(var.m, "a")}-\"1\"" assume_role { role_arn = "arn" }' in copy


def test_a_size_that_the_user_froze_stays_frozen_and_all_is_mentioned(local):
    local.write(GROUP + rule("", "aws_autoscaling_group.frozen", "ignore_changes = all"))
    own = rule("", "aws_autoscaling_group.this", "ignore_changes = [desired_capacity]")
    local.write(own, "fleetkeel.hcl")
    assert [each.summary for each in adopt(local).warnings] == ["Size stays frozen"]
    assert "heed_changes" not in (local.path / "fleetkeel.hcl").read_text()


def test_a_configuration_without_groups_is_refused(local):
    local.write(rule("", "terraform_data.a"))
    with pytest.raises(Refusal, match="Nothing to adopt"):
        adopt(local)


def test_a_provider_block_inside_a_downloaded_module_is_not_guessed_at(local):
    local.write('module "m" { source = "git::file:///m" }')
    local.write(PROVIDER + GROUP, ".terraform/modules/m/main.tf")
    local.install(m=".terraform/modules/m")
    with pytest.raises(Refusal, match=r"provider = fleetkeel\.ALIAS"):
        adopt(local)


def test_a_group_never_falls_back_to_another_regions_provider(local):
    local.write(
        'provider "aws" { alias = "west" }\n'
        'module "m" {\nsource = "./m"\nproviders = { aws = aws.west }\n}'
    )
    local.write(GROUP, "m/main.tf")
    local.install(m="m")
    local.write(rule("m", "*.*", "", "provider = fleetkeel"), "fleetkeel.hcl")
    with pytest.raises(Refusal, match='block with alias = "west"'):
        sync.sync(terraform_of(local))


def test_dropping_a_group_from_the_spec_and_ignoring_an_override_are_warned_of(root):
    files = {"main.tf": 'module "m" { source = "./m" }', "m/main.tf": GROUP}
    publish(root.path, files | {".gitignore": "*_override.tf\n"})
    root.write(rule("m", "*.*", "", "provider = fleetkeel"), "fleetkeel.hcl")
    warned = root.fleetkeel("init").text
    for name in (OVERRIDE, f"m/{OVERRIDE}"):
        assert (
            f"git ignores {name}, but other checkouts need it. Add the line !{OVERRIDE}" in warned
        )
    root.write("", "fleetkeel.hcl")
    (given_back,) = sync.sync(terraform_of(root)).given_back
    assert "is no longer Fleetkeel's" in given_back.detail


def test_adopting_a_module_that_other_roots_may_call_is_warned_of(local):
    local.write('module "m" { source = "../shared" }')
    local.write(GROUP, "../shared/main.tf")
    local.install(m="../shared")
    assert [each.summary for each in adopt(local).warnings] == ["A shared module is adopted"]


def test_a_provider_block_is_copied_whatever_the_root_calls_hashicorp_aws(root):
    required = 'terraform {\nrequired_providers {\namazon = { source = "hashicorp/aws" }\n}\n}\n'
    root.write(required + 'provider "amazon" { region = "eu-west-1" }', "providers.tf")
    root.write('module "m" { source = "./m" }')
    root.write(GROUP, "m/main.tf")
    root.run("get")
    adopt(root)
    assert 'region = "eu-west-1"' in (root.path / "fleetkeel_providers.tf").read_text()


@on_one_cli
def test_a_users_file_with_the_name_of_releases_is_left_alone(work):
    work.write(GROUP)
    work.write("# Mine.", "fleetkeel_release.tf")
    work.run("get")
    before = snapshot(work.path)
    assert "File in the way" in work.fleetkeel("adopt", check=False).text
    assert snapshot(work.path) == before


@pytest.mark.conformance
def test_every_route_of_a_provider_is_mirrored(tmp_path):
    work = abridged.offer(workspace(tmp_path, toolchain.program("tofu")))
    aliased = (
        "terraform {\nrequired_providers {\naws = { configuration_aliases = [aws.other] }\n}\n}\n"
    )
    work.write(GROUP, "plain/main.tf")
    work.write(aliased + GROUP.replace("min_size", "provider = aws.other\nmin_size"), "two/main.tf")
    work.write('provider "aws" { region = "eu-west-1" }\n' + GROUP, "legacy/main.tf")
    work.write("""
provider "aws" {
  alias  = "west"
  region = "us-west-2"
}
provider "aws" {
  alias    = "regions"
  for_each = toset(["us-east-2", "eu-north-1"])
  region   = each.key
}
module "default" { source = "./plain" }
module "legacy" { source = "./legacy" }
module "regional" {
  source    = "./plain"
  for_each  = toset(["us-east-2"])
  providers = { aws = aws.regions[each.key] }
}
module "two" {
  source    = "./two"
  providers = { aws.other = aws.west }
}
""")
    with Sandbox() as sandbox:
        work.environment |= sandbox.environment()
        work.fleetkeel("adopt")
        groups = updates(work)
    assert {address.split(".")[1]: each["region"] for address, each in groups.items()} == {
        "default": "us-east-1",
        "legacy": "eu-west-1",
        'regional["us-east-2"]': "us-east-2",
        "two": "us-west-2",
    }
    assert all("effective_policy" in each for each in groups.values())
    assert "fleetkeel" not in work.run("fmt", "-check", "-recursive", check=False).output


def test_what_the_user_added_to_adopts_blocks_survives_release(local):
    local.write(GROUP + GROUP.replace("this", "other"))
    adopt(local)
    path = local.path / "fleetkeel.hcl"
    edited = "[desired_capacity, max_size] # adopted\n    prevent_destroy = true"
    path.write_text(path.read_text().replace("[desired_capacity] # adopted", edited, 1))
    assert " ".join(adopted_entries.stripped(path).split()) == (
        'resource "aws_autoscaling_group" "this" { lifecycle {'
        " heed_changes = [max_size] prevent_destroy = true } }"
    )


def test_release_refuses_what_adopt_did_not_write_and_options_that_hide_losses(root):
    root.write(GROUP)
    root.write(rule("", "*.*", "", "provider = fleetkeel"), "fleetkeel.hcl")
    assert "Nothing to release" in root.fleetkeel("release", check=False).text
    assert "cannot use -target" in root.fleetkeel("release", "-target=a.b", check=False).text


def test_a_release_that_was_killed_stops_plans_until_adopt_is_run(root):
    root.write(holds.RELEASE, "fleetkeel_release.tf")
    assert "run `fleetkeel adopt`" in root.plan().text
    root.write(GROUP)
    root.fleetkeel("adopt")
    assert not (root.path / "fleetkeel_release.tf").exists()


def test_an_earlier_adoption_is_upgraded_whatever_schema_it_cached(root):
    root.write('module "database" { source = "./database" }')
    root.write(GROUP, "database/main.tf")
    shutil.copytree(SAMPLES / "format-1-adopted", root.path, dirs_exist_ok=True)
    root.fleetkeel("init")
    stale = {f"{FLEETKEEL_SOURCE} 1.0.0 aws_autoscaling_group {__version__}": {"attributes": {}}}
    root.write(json.dumps(stale), ".terraform/fleetkeel/schemas.json")
    assert "apply this before you edit anything else" in root.fleetkeel("adopt").text
    assert "outlived_by = []" in (root.path / "database" / OVERRIDE).read_text()
    assert adopted_entries.stripped(root.path / "fleetkeel.hcl") == "# The user's own comment.\n"


@pytest.mark.conformance
def test_root_modules_that_share_a_module_are_upgraded_as_the_refusal_says(root):
    root.write(GROUP, "shared/main.tf")
    roots = ("staging", "production")
    for name in roots:
        root.write('module "database" { source = "../shared" }', f"{name}/main.tf")
        shutil.copytree(SAMPLES / "format-1-adopted", root.path / name, dirs_exist_ok=True)
        root.fleetkeel("init", "-chdir", name)
    refused = root.fleetkeel("adopt", "-chdir=staging", check=False)
    assert f"delete shared/{OVERRIDE} and run this again in each" in refused.text
    (root.path / "shared" / OVERRIDE).unlink()
    for name in roots:
        root.fleetkeel("adopt", "-chdir", name)
    root.fleetkeel("sync", "-chdir=staging")  # The file has since gained production's name.
    assert "outlived_by" in (root.path / "shared" / OVERRIDE).read_text()
    for name in roots:
        root.fleetkeel("sync", "--check", "-chdir", name)

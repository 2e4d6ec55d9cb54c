import ast
import re
import textwrap

import pytest
import typer

from devtools import reference, toolchain
from devtools.demo import stage as staging
from devtools.toolchain import ROOT
from fleetkeel.cli.app import app
from fleetkeel.kube import role
from tests.stories.test_protocol import REQUIRED

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *MANUAL]


def hcl(page):
    return re.findall(r"```hcl\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def stage(tmp_path):
    with staging.set_up(tmp_path, toolchain.program("tofu"), say=lambda _: None) as ready:
        ready.copy("5-size-edits")
        yield ready


def test_the_generated_pages_are_current():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert stale == [], "run `make docs`"


def test_every_generated_part_is_on_one_page():
    marks = [mark[2] for page in MANUAL for mark in reference.GENERATED.finditer(page.read_text())]
    assert sorted(marks) == sorted(reference.parts())


def test_the_command_reference_has_every_option():
    sections = reference.parts()["commands"].split("## ")
    for name, command in typer.main.get_command(app).commands.items():
        (section,) = (each for each in sections if each.startswith(f"{name}\n"))
        flags = {flag for each in command.params for flag in each.opts if flag.startswith("-")}
        assert {flag for flag in flags if f"`{flag}" not in section} == {"--verbose"}


def test_the_sandboxs_cluster_has_the_groups_that_the_guides_are_tested_on():
    whole = textwrap.dedent(hcl("docs/guides/try-it.md")[0])
    _, groups = hcl("docs/guides/adopt.md")[0].split("self_managed_node_groups")
    assert whole.split("self_managed_node_groups")[1] == groups


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_manual_names_only_messages_that_exist():
    texts = {
        node.value
        for path in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    pages = ("docs/reference/messages.md", "docs/guides/get-out-of-trouble.md")
    page = "".join((ROOT / each).read_text() for each in pages)
    named = [
        m for row in re.findall(r"^\| (\*\*.*?) \|", page, re.M) for m in row.split("**")[1::2]
    ]
    assert len(named) > 30
    assert [message for message in named if not any(message in text for text in texts)] == []


@pytest.mark.slow
def test_the_manuals_groups_apply_under_its_provider_block(stage):
    pages = ["README.md", *(f"docs/reference/{n}.md" for n in ("resource", "policy", "replacing"))]
    groups = [
        next(block for block in hcl(page) if "provider = fleetkeel" in block) for page in pages
    ]
    groups[0] = groups[0][groups[0].index('resource "') :]
    renamed = [group.replace('"workers" {', f'"g{n}" {{') for n, group in enumerate(groups)]
    stage.workspace.write("\n".join([REQUIRED, *hcl("docs/reference/provider.md"), *renamed]))
    stage.workspace.init()
    stage.workspace.apply()
    created = stage.sandbox.call("DescribeAutoScalingGroups")["AutoScalingGroups"]
    tagged = [any(tag["Key"] == "environment" for tag in group["Tags"]) for group in created]
    assert tagged == [True] * len(pages)
    stage.expect_empty_plan()


EKS_MODULE = """
variable "node_groups" {}
module "eks_managed_node_group" {
  source   = "./node-group"
  for_each = var.node_groups
  name     = each.key
}
output "cluster_name" { value = "prod" }
output "eks_managed_node_groups" { value = module.eks_managed_node_group }
"""
NODE_GROUP_MODULE = """
variable "name" {}
output "node_group_id" { value = "prod:${var.name}" }
output "node_group_arn" { value = "ARN" }
"""
EKS_ROOT = """
variable "node_groups" {}
module "eks" {
  source      = "./eks"
  node_groups = var.node_groups
}
"""


@pytest.mark.slow
def test_the_managed_node_group_recipe_applies_to_a_module_with_upstreams_outputs(stage):
    stage.sandbox.node_group("prod", "blue", 1, 10, 5)
    stage.workspace.write(EKS_MODULE, "eks/main.tf")
    eks = stage.sandbox.client("eks")
    arn = eks.describe_nodegroup(clusterName="prod", nodegroupName="blue")["nodegroup"][
        "nodegroupArn"
    ]
    stage.workspace.write(NODE_GROUP_MODULE.replace("ARN", arn), "eks/node-group/main.tf")
    stage.workspace.write(REQUIRED + EKS_ROOT + hcl("docs/reference/node-groups.md")[1])
    stage.set(node_groups={"blue": {"min_size": 8, "max_size": 20, "desired_size": 9}})
    stage.workspace.init()
    stage.workspace.apply()
    (write,) = stage.sandbox.writes()
    assert write.params["scalingConfig"] == {"minSize": 8, "maxSize": 20, "desiredSize": 9}


def test_the_documented_role_is_the_one_that_errors_print():
    assert f"```yaml\n{role.manifest()}```" in (ROOT / "docs/reference/access.md").read_text()


def test_no_line_of_the_role_is_one_that_terraform_would_wrap():
    """It wraps those that do not begin with a space."""
    lines = role.manifest(deleting=True).splitlines()
    assert max(len(each) for each in lines if not each.startswith(" ")) < 70

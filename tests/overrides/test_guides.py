"""Runs what the guides show, with a module of our own in place of terraform-aws-eks."""

import json
import re
import shutil
import subprocess

import pytest

from devtools import toolchain
from devtools.conformance import abridged
from devtools.demo import overrides, stage
from fleetkeel.sandbox import FastClock, Sandbox
from tests.overrides import fleet
from tests.overrides.helpers import publish, rule, updates, workspace


def blocks(page):
    text = (toolchain.ROOT / "docs" / page).read_text()
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def shell(work, command, **variables):
    """As typed, except that nobody is there to say yes."""
    environment = work.environment | {"TF_CLI_ARGS_apply": "-auto-approve -no-color"} | variables
    command = re.sub("^terraform", str(work.cli), command)
    done = subprocess.run(
        command, shell=True, cwd=work.path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return " ".join(done.stdout.split())


def configuration(source):
    """The guides' cluster, with a group for each of three zones. Our modules ignore subnets."""
    _, text = blocks("guides/adopt.md")[0]
    subnets = 'variable "subnet_ids" { default = ["subnet-a", "subnet-b", "subnet-c"] }\n'
    return re.sub(r"source .*\n *version .*", f'source = "{source}"', text) + subnets


def with_our_module(work, sandbox):
    template = f'variable "launch_template" {{ default = "{sandbox.launch_template()}" }}'
    cluster = fleet.CLUSTER.replace('variable "launch_template" {}', template)
    files = {"main.tf": cluster, "modules/node-group/neighbours.tf": fleet.NEIGHBOURS}
    source = publish(work.home / "eks", fleet.FILES | files)
    work.write(configuration(source))


@pytest.fixture
def sandbox():
    with Sandbox(FastClock(100)) as running:
        yield running


@pytest.mark.conformance
def test_the_guide_holds_from_adoption_to_going_back(tmp_path, sandbox):
    work = abridged.offer(workspace(tmp_path, toolchain.program("tofu"), sandbox.environment()))
    with_our_module(work, sandbox)
    work.init()
    work.apply()
    sandbox.call("SetDesiredCapacity", AutoScalingGroupName="demo-workers-a", DesiredCapacity=5)

    sizes, output = [], ""
    for language, text in blocks("guides/adopt.md")[1:]:
        lines = text.splitlines(keepends=True)
        if language == "hcl":
            assert "".join(lines[1:]) in (work.path / "fleetkeel.hcl").read_text()
        elif language == "diff":
            old, new = ("".join(each[1:] for each in lines if each[0] != sign) for sign in "+-")
            assert old in (work.path / "main.tf").read_text()
            work.write((work.path / "main.tf").read_text().replace(old, new))
        else:
            if "release" in text:
                assert "prevent_destroy" in work.destroy(check=False).text
            for line in lines:
                if line.startswith("$ "):
                    output = shell(work, line[2:])
                else:
                    assert line.strip() in output
            sizes.append(sandbox.group("demo-workers-a")["DesiredCapacity"])
    assert sizes == [5, 5, 8, 8, 8]
    assert not list(work.path.glob("*fleetkeel*"))


@pytest.mark.conformance
def test_the_references_example_takes_effect(tmp_path, sandbox):
    work = abridged.offer(workspace(tmp_path, toolchain.program("tofu"), sandbox.environment()))
    with_our_module(work, sandbox)
    work.write('module "database" { source = "./database" }', "database.tf")
    work.write(
        rule("", "aws_sqs_queue.tagged") + rule("", "aws_iam_group.untagged", "", 'name = "a"'),
        "database/main.tf",
    )
    work.write(blocks("reference/overrides.md")[0][1], "fleetkeel.hcl")
    listing = work.fleetkeel("init").text
    assert "untagged prevent_destroy = true module." in listing
    assert 'queue.tagged prevent_destroy = true ignore_changes = [tags["Owner"]]' in listing
    assert "ignore_changes = [load_balancers] (no longer desired_capacity)" in listing
    groups = [after for address, after in updates(work).items() if "autoscaling" in address]
    assert [group["ignore_failed_scaling_activities"] for group in groups] == [True] * 3
    assert [group["effective_policy"]["max_scale_in_percent"] for group in groups] == ["25"] * 3


def recipe(index):
    """The commands of one recipe, in the order in which its service would run them."""
    language, text = blocks("reference/automation.md")[index]
    if language == "yaml":
        steps = re.findall(r"- (?:run: (.*)|plan$)", text, re.MULTILINE)
        return [step or "terraform plan -out=tfplan" for step in steps]
    hooks = [json.loads(each)[2] for each in re.findall(r"execute *= (.*)", text)]
    return ["terraform init", *hooks, "terraform plan -out=tfplan"]


@pytest.mark.parametrize("index", range(3), ids=["GitHub Actions", "Atlantis", "Terragrunt"])
@pytest.mark.slow
def test_a_recipe_for_automation_plans_a_fresh_checkout_with_the_overrides(tmp_path, index):
    work = workspace(tmp_path, toolchain.program("terraform"))
    source = publish(tmp_path / "module", {"main.tf": rule("", "null_resource.a")})
    work.write(f'module "m" {{ source = "{source}" }}')
    work.write(rule("m", "null_resource.a", "", 'triggers = { a = "given" }'), "fleetkeel.hcl")
    if generated := re.search(
        r"<<-EOT\n(.*)EOT", blocks("reference/automation.md")[index][1], re.DOTALL
    ):
        work.write(generated[1], "providers_override.tf")
    work.fleetkeel("init")
    shutil.rmtree(work.path / ".terraform")
    publish(work.path, {".gitignore": ".terraform/\n"})

    (tmp_path / "terraform1.2.3").symlink_to(work.cli)
    variables = {
        "FLEETKEEL_CLI": "",
        "PATH": f"{work.environment['PATH']}:{tmp_path}:{work.cli.parent}",
        "ATLANTIS_TERRAFORM_DISTRIBUTION": "terraform",
        "ATLANTIS_TERRAFORM_VERSION": "1.2.3",
        "TG_CTX_TF_PATH": str(work.cli),
    }
    outputs = [shell(work, command, **variables) for command in recipe(index)]
    assert '"given"' in outputs[-1]


@pytest.mark.slow
def test_the_demos_story_holds(tmp_path):
    """In CI, `make demo` plays it on OpenTofu."""
    with stage.set_up(tmp_path, toolchain.program("terraform")) as ready:
        overrides.run(ready)

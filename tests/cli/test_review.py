"""`fleetkeel review` as a program."""

import io
import json
import re
import socket
import subprocess
import sys
import zipfile
from contextlib import suppress
from dataclasses import dataclass

import pytest

from devtools import toolchain
from devtools.plans import CREATE_FIRST, KEEP, NODE_TAGS, UPDATE, WEB, Draft, group, new_group, tag
from devtools.toolchain import ROOT
from devtools.workspace import Workspace
from fleetkeel.cli import app, review_source
from fleetkeel.core.review.report import Kind
from tests.core.review.reviewing import DRAINED, GROUP, edited
from tests.core.review.test_removals import swap

FORMATS = [(), ("--markdown",), ("--json",)]
FAILS_ON_DEMAND = """
variable "ok" { default = true }
resource "terraform_data" "a" {}
resource "terraform_data" "b" {
  input = terraform_data.a.id
  lifecycle {
    precondition {
      condition     = var.ok
      error_message = "No."
    }
  }
}
"""
ENCRYPTION = """
terraform {
  encryption {
    key_provider "pbkdf2" "k" { passphrase = "only for this one test" }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    plan { method = method.aes_gcm.m }
  }
}
"""


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return " ".join((self.out + self.err).split())


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "FLEETKEEL_CLI"):
        monkeypatch.delenv(name, raising=False)

    def run(plan, *options):
        path = tmp_path / "plan"
        shown = plan.shown() if isinstance(plan, Draft) else plan
        path.write_bytes(shown if isinstance(shown, bytes) else json.dumps(shown).encode())
        monkeypatch.setattr(sys, "argv", ["fleetkeel", "review", str(path), *options])
        with pytest.raises(SystemExit) as ended:
            app.run()
        return Ended(ended.value.code, *capsys.readouterr())

    return run


def cut():
    return edited(group("w", 45), desired_capacity=3)


@pytest.mark.parametrize("options", FORMATS)
def test_exit_codes(run, options):
    assert run(edited(group("w", 3), desired_capacity=45), *options).code == 0
    assert run(cut(), *options).code == 4
    refused = run({"version": 4, "serial": 1}, *options)
    assert (refused.code, refused.out, "Not a plan" in refused.err) == (1, "", True)


def test_two_formats_at_once_are_bad_arguments(run):
    assert run(cut(), "--json", "--markdown").code == 2


def test_json_is_read_from_a_pipe_in_any_encoding():
    piped = json.dumps(cut().shown()).encode("utf-16")
    command = [sys.executable, "-m", "fleetkeel", "review", "-", "--no-live"]
    done = subprocess.run(command, input=piped, capture_output=True)
    assert (done.returncode, b"from 45 to 3" in done.stdout) == (4, True)


def test_without_credentials_it_says_what_it_could_not_check(run):
    text = run(cut()).text
    assert "45 at plan time; afterwards 3" in text
    assert "The live fleet was not read. No usable AWS credentials." in text
    insisted = run(cut(), "--live")
    assert (insisted.code, "No usable AWS credentials" in insisted.err) == (1, True)


def test_a_metadata_service_that_never_answers_is_searched_only_once(run, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", endpoint)
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        assert "No usable AWS credentials" in run(cut()).text
        silent.setblocking(False)
        asked = []
        with suppress(BlockingIOError):
            while True:
                with silent.accept()[0] as connection:
                    asked.append(connection.recv(3))
    assert asked == [b"PUT", b"GET"]


def test_the_json_format(run):
    before = group("w", 45, DRAINED, target_group_arns=[WEB])
    report = json.loads(run(edited(before, live_capacity=9, target_group_arns=[]), "--json").out)
    (outcome,) = report.pop("groups")
    first, second = outcome.pop("findings")
    assert len(report.pop("not_checked")) == 2
    assert report.pop("cluster") is None
    assert report == {"format": 1, "dangers": 1, "warnings": 1, "untouched_groups": 0}
    assert outcome == {
        "address": GROUP,
        "deposed": None,
        "type": "aws_autoscaling_group",
        "provider": "localhost/fleetkeel/fleetkeel",
        "name": "w",
        "action": "update",
        "replaced_for": [],
        "read_live": False,
        "size": {"now": 45, "after": 9, "sensitive": False},
        "instances": "kept",
        "successor": None,
        "drain": "eks:prod",
        "lost": {"attachments": [WEB], "tags": [], "hooks": []},
    }
    assert (first["severity"], first["kind"]) == ("danger", "attachment-lost")
    assert second == {
        "severity": "warning",
        "kind": "scale-in",
        "message": "The live capacity falls from 45 to 9.",
        "remedy": "",
        "resources": [],
    }


HOSTILE = "`x` @all #1 <b>[a](b)</b> | **\n# h\x1b[2J\u202e\ud800"


def hostile():
    before = group(HOSTILE, 45, DRAINED | {"drain": HOSTILE}, tag=[tag(HOSTILE)])
    after = before | {"tag": [], "live_capacity": 9}
    return Draft().add(f"{GROUP}[{json.dumps(HOSTILE)}]", UPDATE, before, after)


def test_names_stay_text_in_markdown(run):
    page = run(hostile(), "--markdown").out
    assert page.count("@all") == 5
    outside_code = re.sub(r"`[^`\n]+`", "", page)
    assert re.findall(r"[`@<\[|]|#1|# h", outside_code) == []


@pytest.mark.parametrize("options", FORMATS)
def test_names_cannot_steer_a_terminal(run, options):
    ended = run(hostile(), *options)
    assert (ended.code, ended.out.replace("\n", "").isprintable()) == (0, True)


@pytest.mark.parametrize("options", FORMATS)
def test_sensitive_values_stay_hidden(run, options):
    policy = {"lineage": "hush-lineage", "drain": "eks:hush"}
    tags = [tag("hush-key"), *(tag(f"fleetkeel:{name}", value) for name, value in policy.items())]
    marks = dict.fromkeys(("name_prefix", "tag", "desired_capacity", "target_group_arns"), True)
    arguments = {"name_prefix": "hush-", "tag": tags, "target_group_arns": ["arn:hush"]}
    old = group("hush-2026", 87, policy, **arguments)
    draft = Draft().add(f"{GROUP}1", ["delete"], old, sensitive=marks)
    draft.add(f"{GROUP}2", UPDATE, old, old | {"tag": [], "live_capacity": 0}, sensitive=marks)
    plain = group("hush-2027", 87, **arguments)
    draft.add(f"{GROUP}3", CREATE_FIRST, plain, new_group("b", 53), sensitive=marks)
    variables = {
        "variables": {"v": {"value": "quiet"}},
        "configuration": {"root_module": {"variables": {"v": {"sensitive": True}}}},
    }
    draft.add(f"{GROUP}4", ["delete"], group("a-quiet-one", 1))
    ended = run(draft.shown() | variables, *options)
    assert (ended.code, "(sensitive value)" in ended.text) == (4, True)
    assert re.findall("hush|quiet|87|53", ended.text) == []


def test_a_plan_with_no_group_in_it_passes(run):
    ended = run(Draft().add("aws_s3_bucket.b", KEEP, {"id": "b"}))
    assert (ended.code, ended.text) == (0, "No danger. The plan affects no group.")


def archive(**files):
    made = io.BytesIO()
    with zipfile.ZipFile(made, "w", zipfile.ZIP_DEFLATED) as writing:
        for name, text in files.items():
            writing.writestr(name, text)
    return made.getvalue()


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (archive(readme=""), "holds no plan"),
        (archive(tfplan="", tfstate="{}")[:-30], "cut short or damaged"),
        (archive(tfplan="", tfstate=" " * 5000), "over the limit"),
        (b" " * 5000, "over the limit"),
    ],
    ids=["another zip", "truncated", "large state", "large file"],
)
def test_bad_files(run, monkeypatch, raw, reason):
    monkeypatch.setattr(review_source, "MAX_BYTES", 4000)
    ended = run(raw)
    assert (ended.code, reason in ended.text) == (1, True)


def test_a_saved_plan_that_the_cli_cannot_show(run, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CHECKPOINT_DISABLE", "1")
    ended = run(archive(tfplan="x", tfstate="{}"), "--cli", str(cli), "--chdir", str(tmp_path))
    assert (ended.code, ended.out) == (1, "")
    assert "Only the program and version that made a saved plan can show it" in ended.text


def test_real_plans_of_the_cli(cli, tmp_path):
    workspace = Workspace(tmp_path, cli)
    workspace.write(FAILS_ON_DEMAND)
    workspace.plan("-out=good")
    workspace.plan("-out=failed", "-var=ok=false")
    assert "No danger" in workspace.fleetkeel("review", "good").output
    failed = workspace.fleetkeel("review", "failed", check=False)
    assert (failed.code, "The plan failed" in failed.output) == (1, True)


def test_an_encrypted_plan_is_shown_by_opentofu(tmp_path):
    workspace = Workspace(tmp_path, toolchain.program("tofu"))
    workspace.write(FAILS_ON_DEMAND + ENCRYPTION)
    workspace.plan("-out=sealed")
    assert "encrypted_data" in (workspace.path / "sealed").read_text()
    assert "No danger" in workspace.fleetkeel("review", "sealed").output


def test_the_page_explains_every_kind_of_finding():
    page = (ROOT / "docs/reference/review.md").read_text()
    assert set(re.findall(r"^\| `([a-z-]+)` \| [A-Z].* \| .* \|$", page, re.M)) == set(Kind)


def test_the_pages_example_is_what_it_prints(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    before = group("workers", 45, tag=[*NODE_TAGS, tag("backup")])
    after = before | {"desired_capacity": 3, "tag": NODE_TAGS}
    printed = run(Draft().add("aws_autoscaling_group.workers", UPDATE, before, after)).out
    assert printed in (ROOT / "docs/reference/review.md").read_text()


def test_a_remedy_is_given_once(run):
    assert run(swap(None)).text.count("Run `fleetkeel adopt`, or name it") == 1


@pytest.mark.parametrize(
    ("locale", "printed"),
    [
        ({"LC_ALL": "C"}, "größe-日本".encode()),
        # As in the self-contained build, where Python does not fall back to UTF-8.
        ({"LC_ALL": "C", "PYTHONUTF8": "0"}, "größe-日本".encode()),
        ({"PYTHONIOENCODING": "latin-1"}, "größe-".encode("latin-1") + rb"\u65e5\u672c"),
    ],
)
def test_a_name_that_the_locale_cannot_spell_is_reported(tmp_path, locale, printed):
    draft = Draft().add(f'{GROUP}["größe-日本"]', UPDATE, group("w", 3), group("w", 4))
    (tmp_path / "plan").write_text(json.dumps(draft.shown()))
    command = [sys.executable, "-m", "fleetkeel", "review", "--no-live", tmp_path / "plan"]
    done = subprocess.run(command, env=locale, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr, printed in done.stdout) == (0, b"", True)


PARTS = """
resource "terraform_data" "a" { count = 2 }
resource "terraform_data" "none" { count = 0 }
resource "terraform_data" "b" {}
"""


def test_a_targeted_plan_gets_its_caveat_and_no_other_does(tmp_path, cli, run):
    work = Workspace(tmp_path, cli)

    def has_caveat(*options):
        work.run("plan", "-out=saved", *options)
        return "is targeted" in run(work.run("show", "-json", "saved").stdout.encode()).text

    work.write(PARTS)
    assert [has_caveat(), has_caveat("-target=terraform_data.a")] == [False, True]
    work.apply("-target=terraform_data.a")
    assert [has_caveat("-destroy"), has_caveat("-target=terraform_data.b")] == [False, True]

"""Takes a self-test from its question to its exit code."""

import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fleetkeel.aws.client import errors
from fleetkeel.cli.connection import connect
from fleetkeel.cli.display import confirm, console, plain, say, show_problem
from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.wording import counted
from fleetkeel.engine.clock import SystemClock
from fleetkeel.selftest import cleaning, report, run
from fleetkeel.selftest.probe import Result, Verdict
from fleetkeel.selftest.probes import GUESSES
from fleetkeel.selftest.run import Outcome, Plan, Request
from fleetkeel.selftest.turns import Turns

_STYLES = {Verdict.PASSED: "green", Verdict.MISMATCH: "bold red", Verdict.NOT_RUN: "yellow"}
_WORDS = {True: "yes", False: "no", None: "-"}


def test(region: str | None, request: Request, *, asking: bool, as_json: bool) -> int:
    turns = Turns(SystemClock())
    with errors.explained():
        aws = connect(region, turns)
        _note(f"Account {aws.account}, region {aws.name}.", "bold")
    plan = run.plan(aws, request)
    if plan.site and plan.runnable:
        if earlier := cleaning.survey(aws, [cleaning.TEMPLATE, cleaning.GROUP])[0]:
            detail = f"{counted(len(earlier), 'thing')} of theirs remain. --clean removes them."
            show_problem(warning("Other runs are under way or were killed", detail))
        for line in _intentions(plan):
            _note(line)
        if asking:
            confirm()
    with _stopping(turns):
        outcome = run.perform(aws, turns, plan, _progress, lambda: _note("Cleaning up."))
    if as_json:
        print(json.dumps(report.document(aws.name, plan, outcome), indent=2))
    else:
        _show(outcome)
    for problem in outcome.left_behind:
        show_problem(problem)
    return report.exit_code(outcome)


def clean(region: str | None, *, asking: bool) -> int:
    with errors.explained():
        aws = connect(region)
        say(f"Account {aws.account}, region {aws.name}.", "bold")
    found, problems = cleaning.survey(aws, cleaning.KINDS)
    if found:
        say("It will delete these, with their instances, even if their run is still going:")
        for thing in found:
            say(f"  {thing.kind} {thing.name}")
        if asking:
            confirm()
        problems += cleaning.after_kill(aws, found)
    for problem in problems:
        show_problem(problem)
    if not problems:
        say("Nothing of a self-test is left.")
    return report.FAILED if problems else report.PASSED


def _intentions(plan: Plan) -> Iterator[str]:
    site, probes = plan.site, plan.runnable
    assert site is not None
    yield (
        f"For {counted(len(probes), 'probe')}, it will create launch templates, target groups and "
        f"Auto Scaling groups in {site.subnet} ({site.zone}), named and tagged {cleaning.TAG}, and "
        "then delete them."
    )
    if site.node_group and (count := sum(each.needs_eks for each in probes)):
        yield f"It will add {counted(count, 'empty node group')} to {site.node_group.cluster}, too."
    if most := plan.most_instances:
        yield (
            f"It will run up to {most} {site.instance_type} at a time ({most * site.vcpus} vCPUs), "
            f"from {site.image}. AWS bills for them."
        )
    else:
        yield "It will launch no instance, and costs nothing."


@contextmanager
def _stopping(turns: Turns) -> Iterator[None]:
    """The first Ctrl-C ends the probes and leaves time to clean up. The second ends that too."""

    def stop(*_: object) -> None:
        turns.stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, stop)
    try:
        yield
    except KeyboardInterrupt:
        detail = "The clean-up was interrupted. Run `fleetkeel selftest --clean`."
        raise Refusal(Problem("Something is left behind", detail)) from None


def _note(text: str, style: str = "") -> None:
    # The clean-up must outlive a closed terminal or pipe, at which rich exits.
    with suppress(OSError, SystemExit):
        console(stderr=True).print(plain(text, style))


def _progress(result: Result) -> None:
    _note(f"  {result.probe.name}: {result.verdict}", "dim")


def _show(outcome: Outcome) -> None:
    """Probes that were not run for the same reason share it."""
    unanswered: dict[str, list[str]] = {}
    say(f"\n{'Result':<10}{'Expected':<10}{'Observed':<10}Question", "bold")
    for each in outcome.results:
        if each.observed is None:
            unanswered.setdefault(each.detail, []).append(each.probe.name)
            continue
        answers = f"{_WORDS[each.probe.expected]:<10}{_WORDS[each.observed]:<10}"
        verdict = plain(f"{each.verdict:<10}", _STYLES[each.verdict])
        console().print(verdict + plain(answers + each.probe.question))
        if each.verdict is Verdict.MISMATCH:
            say(f"{'':<30}{each.probe.name}: {each.detail}")
    for reason, names in unanswered.items():
        say(f"\nNot run: {', '.join(names)}", _STYLES[Verdict.NOT_RUN])
        say(f"  {reason}")
    counts = report.tally(outcome)
    say(
        f"\n{counts[Verdict.PASSED]} passed, {counts[Verdict.MISMATCH]} did not match, and "
        f"{counts[Verdict.NOT_RUN]} not run.",
        "bold",
    )
    if wrong := [each.probe for each in outcome.results if each.verdict is Verdict.MISMATCH]:
        if all(each in GUESSES for each in wrong):
            say("Each mismatch is a wrong guess of the sandbox's; see docs/reference/selftest.md.")
        else:
            say("AWS does not take something that Fleetkeel does. Do not trust it with a fleet.")
        say("Please report this, with the output of --json.")

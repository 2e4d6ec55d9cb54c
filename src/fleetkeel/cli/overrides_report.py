"""Shows what the override commands did."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from fleetkeel.cli.display import console, plain, say, show_problem
from fleetkeel.core.problems import Problem, warning
from fleetkeel.overrides.commands.adopt import Adoption
from fleetkeel.overrides.commands.release import Release
from fleetkeel.overrides.commands.sync import Plan
from fleetkeel.overrides.files import shown
from fleetkeel.overrides.formats import ADOPTION_HOLD
from fleetkeel.overrides.generate.ignore_changes import Ignoring
from fleetkeel.overrides.generate.resolution import Outcome

_COMMIT = "Commit the files, and from now on run `fleetkeel init` in place of `init`."


def report(plan: Plan, changed: list[Path], *, stderr: bool = False) -> None:
    lines = [line for outcome in plan.resolution.outcomes for line in _settings(outcome)]
    lines += [""] if lines else []
    lines += [*_files(plan, changed)] or ["The overrides are up to date."]
    # One write: Rich takes longer over each line than we take to work it out.
    console(stderr=stderr).file.write(plain("\n".join(lines)).plain + "\n")
    for problem in [*plan.warnings, *plan.given_back]:
        show_problem(problem)


def preview(adoption: Adoption, *, dry_run: bool) -> None:
    for address in adoption.already:
        say(f"Already Fleetkeel's: {address}")
    for address in adoption.groups:
        say(f"{'Would adopt' if dry_run else 'Adopting'} {address}")
    for path in adoption.additions:
        say(f"\n{'Would add' if dry_run else 'Adding'} to {shown(path)}:\n", "bold")
        say(indent(adoption.preview(path), "  "))
    say("")
    for problem in adoption.warnings:
        show_problem(problem)
    if adoption.waiting:
        show_problem(_waiting(adoption.waiting))
    if adoption.triggered:
        show_problem(_triggered(adoption.triggered))
    if dry_run:
        say("Nothing was written. Without --dry-run, adopt writes this and runs `fleetkeel init`.")


def _waiting(data_sources: list[str]) -> Problem:
    listing = "".join(f"  {address}\n" for address in data_sources)
    detail = (
        f"{listing}These may wait for a resource that is being adopted. A plain apply would then"
        " not know their results, and could update or replace whatever uses them. So"
        f" {ADOPTION_HOLD} stops every plan until `fleetkeel adopt --apply` has recorded the"
        " adoption, which leaves them out."
    )
    return warning("Data sources wait for the groups", detail)


def _triggered(resources: list[str]) -> Problem:
    listing = "".join(f"  {address}\n" for address in resources)
    detail = (
        f"{listing}These name a group in replace_triggered_by. Terraform counts an adoption as an"
        f" update, so a plain apply would replace them. {ADOPTION_HOLD} stops every plan until"
        " `fleetkeel adopt --apply` has recorded the adoption, which leaves them out."
    )
    return warning("The groups trigger replacements", detail)


def report_next(adoption: Adoption) -> None:
    if (adoption.root / ADOPTION_HOLD).exists():
        say("\nNext, run `fleetkeel adopt --apply` in each workspace, with the -var options that a")
        say("plan needs. It writes nothing to AWS.")
    elif adoption.additions:
        say("\nNext, apply this before you edit anything else, even if the plan is empty. That")
        say("changes nothing in AWS, and records in the state what Terraform must destroy last.")
    else:
        return
    say(_COMMIT)


def report_recorded(addresses: list[str]) -> None:
    for address in addresses:
        say(f"Recorded {address}")
    say("Nothing was written to AWS. Do the same in any other workspace, and then apply as usual,")
    say("even if the plan is empty: that records what Terraform must destroy last.")
    say(_COMMIT)


def report_release(release: Release) -> None:
    for address in release.groups:
        say(f"Released {address}")
    for address in release.kept:
        say(f"Not released, because you gave it to Fleetkeel without `adopt`: {address}")
    report(release.plan, release.transaction.changed())
    for problem in release.warnings:
        show_problem(problem)
    say("\nNext, plan and apply. Keep Fleetkeel installed until that apply has ended.")


def _settings(outcome: Outcome) -> Iterator[str]:
    yield outcome.target.address
    if outcome.provider:
        yield f"  provider = {outcome.provider}"
    # Values may be secrets, and the user has them in the spec.
    for name, value in outcome.arguments.items():
        is_plain = '"' not in value and "\n" not in value
        yield f"  {name} = {value if is_plain else '(as in fleetkeel.hcl)'}"
    yield from (f"  {name} {{ ... }}" for name in outcome.blocks)
    yield from (f"  {name} = {value}" for name, value in outcome.flags.items())
    if outcome.sizes:
        yield "  editable_sizes = true"
    if ignoring := outcome.ignoring:
        heeded = f" (no longer {', '.join(map(str, ignoring.heeded))})" if ignoring.heeded else ""
        yield f"  ignore_changes = {ignoring.expression if ignoring.ignored else '[]'}{heeded}"
    elif own := outcome.target.resource.ignored:
        yield f"  ignore_changes = {Ignoring(own, []).expression} (the module's own)"


def _files(plan: Plan, changed: list[Path]) -> Iterator[str]:
    for path in sorted(changed):
        if path.name in ("schemas.json", ".gitignore", "data-dirs.json"):
            continue
        if not path.exists():
            yield f"Removed {shown(path)}"
        elif plan.is_in_local_module(path):
            yield (
                f"Wrote {shown(path)}, in a local module: it applies to every configuration that"
                " uses that folder"
            )
        else:
            yield f"Wrote {shown(path)}"

"""Undoes `adopt`, after asking hashicorp/aws what it would then do."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from fleetkeel.core.problems import Problem, Refusal, warning
from fleetkeel.core.wording import command
from fleetkeel.overrides.commands import adopt, release_check, release_leftovers, sync, trial
from fleetkeel.overrides.commands.init import Initialiser
from fleetkeel.overrides.discover import spec, targets, terraform_tests
from fleetkeel.overrides.discover.cli_options import VARIABLES, options
from fleetkeel.overrides.discover.module_tree import Configuration
from fleetkeel.overrides.discover.targets import Target
from fleetkeel.overrides.files import Changes, Transaction, differing
from fleetkeel.overrides.formats import (
    ADOPTION_HOLD,
    GUARD,
    HOLD,
    NODE_GROUP,
    ORDER,
    PROVIDERS,
    SPEC,
    generated,
)
from fleetkeel.overrides.generate import adopted_entries, holds

# Anything else, such as -target or -refresh=false, could hide a loss.
_PLAN_OPTIONS = (*VARIABLES, "parallelism")
_HIDING_OPTIONS = ("target", "exclude", "refresh", "destroy")


@dataclass(frozen=True)
class Release:
    groups: list[str]
    kept: list[str]
    """Groups that the user, not `adopt`, gave to Fleetkeel."""
    plan: sync.Plan
    transaction: Transaction
    warnings: list[Problem]


def release(initialiser: Initialiser, arguments: Sequence[str], *, force: bool) -> Release:
    """`arguments` are for `plan`."""
    terraform = initialiser.terraform
    _check_options([*terraform.implied_arguments("plan"), *arguments], arguments)
    configuration = Configuration(terraform)
    before = _ours(configuration)
    arguments = [*arguments, holds.RELEASE_PASS]
    with Transaction() as transaction:
        released = _released_spec(configuration)
        hold = {generated(terraform.root / HOLD): holds.RELEASE}
        transaction.apply({**hold, **released, generated(terraform.root / ADOPTION_HOLD): None})
        kept = _ours(configuration)
        groups = [address for address in before if address not in kept]
        shared, warnings = release_leftovers.shared_overrides(configuration)
        transaction.apply({**shared, **_released_files(configuration, ORDER)})
        sized = [each for each in groups if before[each].resource.type == NODE_GROUP]
        if not (reason := release_leftovers.need_for_provider(configuration, sized)):
            transaction.apply(_released_files(configuration, PROVIDERS))
        if not release_leftovers.users(configuration):
            transaction.apply(_released_tests(configuration))
        init = ["-backend=false", "-input=false", "-no-color"]
        init += trial.early_variables(terraform, arguments)
        plan = replace(initialiser, arguments=init, quiet=True).finish(transaction)
        with trial.saved_plan(terraform, arguments) as (_, tried):
            warnings += _unless_forced(_moves(release_check.moving(tried, groups)), force)
            warnings += _judge(release_check.losses(tried, groups), force)
            warnings += _unless_forced(_triggers(*release_check.triggered(tried, groups)), force)
            warnings += release_leftovers.deferred_reads(tried)
            if not reason:
                release_leftovers.check_sizes_are_gone(tried, transaction.changed())
        transaction.apply({terraform.root / HOLD: None})
    warnings += release_leftovers.staying(configuration, reason)
    # Giving groups back is the point here, and its cost has been checked.
    return Release(groups, list(kept), replace(plan, given_back=[]), transaction, warnings)


def _ours(configuration: Configuration) -> dict[str, Target]:
    resources = targets.every(configuration, spec.load(configuration.terraform.root) or [])
    return {each.address: each for each in resources if adopt.is_ours(each)}


def _check_options(all_options: list[str], given: Sequence[str]) -> None:
    wrong = [name for name, _ in options(given) if name not in _PLAN_OPTIONS]
    wrong += [name for name, _ in options(all_options) if name.startswith(_HIDING_OPTIONS)]
    if wrong:
        detail = (
            f"`release` checks a complete, refreshed plan, so it cannot use -{wrong[0]}, either"
            " here or in TF_CLI_ARGS_plan. It accepts -var, -var-file and -parallelism."
        )
        raise Refusal(Problem("Invalid option", detail))


def _released_spec(configuration: Configuration) -> Changes:
    terraform = configuration.terraform
    path = terraform.root / SPEC
    if path.exists() and (changes := differing({path: adopted_entries.stripped(path)})):
        return changes if changes[path] else {**changes, terraform.root / GUARD: None}
    if (
        differing(_released_files(configuration, PROVIDERS))
        and not (terraform.root / HOLD).exists()
    ):
        return {}  # An earlier release had to leave them.
    detail = (
        f"{SPEC} has no `# adopted` comment, and `release` undoes only what `fleetkeel adopt`"
        " wrote. To give back a group that you moved yourself, remove its provider = fleetkeel."
    )
    if (terraform.root / HOLD).exists():
        detail = "An earlier release was killed half-way. Run `fleetkeel adopt`, then this again."
    raise Refusal(Problem("Nothing to release", detail))


def _released_tests(configuration: Configuration) -> Changes:
    files = terraform_tests.find(configuration, list(configuration.calls.values()), ())
    paths = [file.span.path for _, file in files if file.span.path.suffix == ".hcl"]
    return {path: adopted_entries.stripped(path) for path in paths}


def _released_files(configuration: Configuration, name: str) -> Changes:
    folders = (module.folder for module in configuration.modules)
    paths = [each / name for each in folders if not configuration.is_downloaded(each)]
    return {path: adopted_entries.stripped(path) for path in paths if path.exists()}


def _unless_forced(problems: Iterable[Problem], force: bool) -> list[Problem]:
    found = list(problems)
    if found and not force:
        raise Refusal(*found).adding("Nothing was changed.")
    return [replace(each, warning=True) for each in found]


def _moves(names: list[str]) -> Iterator[Problem]:
    """Its sizes and tags are the move's for now, so they do not belong in the configuration."""
    for name in names:
        detail = (
            f"{name} is in the middle of a move, whose record hashicorp/aws would delete. Finish it"
            f" with {command('resume', name)} before you give the group back."
            f" {command('status', name)} says how to undo it instead."
        )
        yield Problem("A move is unfinished", detail)


def _triggers(updated: list[str], replaced: list[str]) -> Iterator[Problem]:
    if replaced:
        listing = "".join(f"  {address}\n" for address in replaced)
        options = shlex.join(f"-target={address}" for address in updated)
        detail = (
            f"{listing}hashicorp/aws would update the groups, and replace_triggered_by would then"
            f" replace these. To keep them, release with --force, and first apply with {options}."
        )
        yield Problem("The groups trigger replacements", detail)


def _judge(lost: dict[str, list[str]], force: bool) -> list[Problem]:
    if not lost:
        return []
    summary = "hashicorp/aws would take something away"
    listing = "\n".join("\n  - ".join([f"{address}:", *items]) for address, items in lost.items())
    if force:
        return [warning(summary, f"The next apply will do this.\n{listing}")]
    detail = (
        f"{listing}\nNothing was changed. Put the live values in the configuration, or add those"
        f" arguments to ignore_changes in {SPEC}, or accept the loss with --force."
    )
    raise Refusal(Problem(summary, detail))

"""Plans that we make and read ourselves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fleetkeel.overrides.discover.cli_options import VARIABLES, only
from fleetkeel.overrides.discover.terraform import Terraform


@contextmanager
def saved_plan(
    terraform: Terraform, arguments: Sequence[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The plan's file, and its JSON, without ephemeral resources."""
    # A saved plan holds secrets, so it goes in a private folder. Planning writes no state, so an
    # interrupt should not be able to leave a lock behind.
    with TemporaryDirectory(prefix="fleetkeel-") as folder:
        saved = str(Path(folder) / "plan")
        ours = ["-no-color", "-input=false", "-lock=false", f"-out={saved}"]
        terraform.output("plan", *arguments, *ours)
        variables = early_variables(terraform, arguments)
        plan = terraform.answer("show", "-json", "-no-color", *variables, saved)
        # OpenTofu lists the opening of an ephemeral resource among the changes.
        changes = [each for each in plan.get("resource_changes", []) if each["mode"] != "ephemeral"]
        yield saved, plan | {"resource_changes": changes}


def early_variables(terraform: Terraform, arguments: Sequence[str]) -> list[str]:
    """OpenTofu may need variables just to load the configuration or the state."""
    return only(arguments, VARIABLES) if terraform.is_tofu else []

"""The checks share no code with the rules that they judge."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHECKS = sorted((ROOT / "devtools/simulation/checks").glob("*.py"))
# The simulated AWS, and Terraform's mark for a value that is not known yet.
OPEN_TO_CHECKS = ("fleetkeel.sandbox", "fleetkeel.core.values")
DECIDING = tuple(
    f"fleetkeel.{each}" for each in ("core.moves", "core.rules", "core.plan", "engine")
)


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def files_behind(name):
    """The module that has that name or defines it, and its packages."""
    parts = name.split(".")
    paths = (ROOT.joinpath(*parts[:length]) for length in range(1, len(parts) + 1))
    files = (file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py"))
    return [file for file in files if file.is_file()]


def test_a_check_imports_nothing_of_the_product_but_the_sandbox():
    taken = {name for file in CHECKS for name in imports(file) if name.startswith("fleetkeel")}
    assert taken
    assert {name for name in taken if not name.startswith(OPEN_TO_CHECKS)} == set()


def test_no_tool_that_a_check_leans_on_imports_a_rule():
    files = list(CHECKS)
    for file in files:
        names = (name for name in imports(file) if name.startswith("devtools"))
        files += {each for name in names for each in files_behind(name)}.difference(files)
    assert ROOT / "devtools/modelled_cluster/budgets.py" in files
    rules = [(file, name) for file in files for name in imports(file) if name.startswith(DECIDING)]
    assert rules == []

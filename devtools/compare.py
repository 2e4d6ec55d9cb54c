"""`make compare`: runs both providers through the five stories and prints a Markdown table."""

import argparse
import sys
import tempfile
from pathlib import Path

from devtools import toolchain
from devtools.conformance import outcomes, stories
from devtools.conformance.stack import AWS, FLEETKEEL

_CLI_NAMES = {"terraform": "Terraform", "tofu": "OpenTofu"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", choices=toolchain.CLIS, default="terraform")
    cli = parser.parse_args().cli
    told = []
    with tempfile.TemporaryDirectory() as home:
        for provider in (AWS, FLEETKEEL):
            print(f"Running the stories with provider = {provider} ...", file=sys.stderr)
            told.append(stories.tell(Path(home), toolchain.program(cli), provider))
    print(outcomes.table(*told))
    print(outcomes.NOTES)
    print(
        f"Observed in the sandbox with {_CLI_NAMES[cli]} {toolchain.PROGRAMS[cli][1]} and "
        f"hashicorp/aws {toolchain.AWS_PROVIDER_VERSION}."
    )


if __name__ == "__main__":
    main()

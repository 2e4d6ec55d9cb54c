"""Files that stop every plan but our own, for as long as another one could do harm."""

from fleetkeel.overrides.formats import HEADER

RELEASE_PASS = "-var=fleetkeel_release=true"
ADOPTION_PASS = "-var=fleetkeel_adoption=true"


def _hold(variable: str, message: str) -> str:
    return f"""{HEADER}
# tflint-ignore: terraform_unused_declarations
variable "{variable}" {{
  type    = bool
  default = false

  validation {{
    condition     = var.{variable}
    error_message = {message}
  }}
}}
"""


# While the overrides are out on trial, even if we are killed.
RELEASE = _hold(
    "fleetkeel_release",
    '"`fleetkeel release` is running. If it was killed, run `fleetkeel adopt`."',
)
ADOPTION = _hold(
    "fleetkeel_adoption",
    """<<-EOT
      Groups are being adopted, and a plain apply of that could update or replace
      the resources that depend on them. Run `fleetkeel adopt --apply`,
      which records the adoption in the state alone and removes this file.
    EOT""",
)

"""Keeps configured text out of computed attributes and warnings.

Terraform never tells a provider which values are sensitive, so any free text may be. Marking an
attribute as sensitive in the schema is no answer: the mark spreads to whatever takes the whole
resource, so `one(aws_autoscaling_group.this).name` could no longer be an output.
"""

import re
from collections.abc import Container, Mapping
from dataclasses import replace

from fleetkeel.core.model.policy import Policy
from fleetkeel.core.problems import Problem

HIDDEN = "(hidden)"
_FREE_TEXT = ("lineage", "drain")


def redacted(spelt: Mapping[str, str], public: Container[str] = ()) -> dict[str, str]:
    """A policy as `effective_policy` shows it. `public` holds text that a plan shows anyway."""
    shown = {
        name: HIDDEN if name in _FREE_TEXT and value not in public else value
        for name, value in spelt.items()
    }
    if ignored := shown.get("ignore_changes"):
        names = Policy.from_spelt({"ignore_changes": ignored}).ignore_changes
        keyless = {f"tag:{HIDDEN}" if name.startswith("tag:") else name for name in names}
        shown["ignore_changes"] = " ".join(sorted(keyless))
    return shown


def hidden_edits(before: Policy, after: Policy) -> list[str]:
    """The settings that differ, though `effective_policy` reads the same for both."""
    old, new = before.spelt(), after.spelt()
    old_shown, new_shown = redacted(old), redacted(new)
    edited = (name for name in old if old[name] != new.get(name) and name not in after.unknown)
    return [name for name in edited if old_shown[name] == new_shown.get(name)]


def restored(shown: Mapping[str, str], configured: Policy) -> Policy:
    """The policy behind an `effective_policy`. What `configured` does not set stays HIDDEN."""
    known = configured.spelt()
    found = {name: known[name] for name in shown.keys() & known.keys() if HIDDEN in shown[name]}
    return Policy.from_spelt({**shown, **found})


def without_drain(problem: Problem, policy: Policy) -> Problem:
    """For messages from AWS and Kubernetes, which quote the cluster's or the context's name."""
    if not policy.drain or policy.is_drain_implied:
        return problem
    name = re.escape(policy.drain.removeprefix("eks:"))
    whole_name = rf"(?<![\w.-])(?:eks:)?{name}(?![\w/-])"
    return replace(problem, detail=re.sub(whole_name, "(the policy's drain)", problem.detail))

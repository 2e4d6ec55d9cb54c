"""The one Kubernetes role that a drain needs, and what placeholders need besides."""

import json
from typing import NamedTuple

from fleetkeel.core.model.cluster import PLACEHOLDERS
from fleetkeel.core.problems import Problem

LEASE_NAMESPACE = "kube-system"
LEASE_NAME = "fleetkeel"
EVENT_NAMESPACE = "default"

_HEAD = """\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetkeel
rules:
"""

PRIORITY_CLASS = "fleetkeel-placeholder"
# The right to create pods is given in one namespace only, where they can do no harm. The priority
# is below that of ordinary pods, and above the -10 under which cluster-autoscaler ignores a pod.
FOR_PLACEHOLDERS = f"""\
apiVersion: v1
kind: Namespace
metadata:
  name: {PLACEHOLDERS.namespace}
  labels: {{ pod-security.kubernetes.io/enforce: restricted }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {PRIORITY_CLASS}
value: -1
preemptionPolicy: Never
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fleetkeel-placeholders
  namespace: {PLACEHOLDERS.namespace}
rules:
  - {{ apiGroups: [""], resources: [pods], verbs: [create, delete] }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetkeel-nodepools
rules:
  - {{ apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list] }}
"""


class Rule(NamedTuple):
    group: str
    resources: tuple[str, ...]
    verbs: tuple[str, ...]
    name: str = ""
    """The only object that it covers."""
    namespace: str = ""
    """The only one in which we use it."""


class Permission(NamedTuple):
    verb: str
    resource: str
    rule: Rule

    @property
    def attributes(self) -> dict[str, str]:
        """As an access review takes them."""
        resource, _, subresource = self.resource.partition("/")
        return {
            "verb": self.verb,
            "group": self.rule.group,
            "resource": resource,
            "subresource": subresource,
            "name": self.rule.name,
            "namespace": self.rule.namespace,
        }

    def __str__(self) -> str:
        only = f" {self.rule.namespace}/{self.rule.name}" if self.rule.name else ""
        return f"{self.verb} {self.resource}{only}"


_RULES = (
    Rule("", ("nodes", "pods"), ("list", "watch", "patch")),
    Rule("", ("persistentvolumes",), ("list", "watch")),
    Rule("", ("pods/eviction",), ("create",)),
    Rule("", ("events",), ("create",), namespace=EVENT_NAMESPACE),
    Rule("", ("events",), ("list",)),
    Rule("apps", ("deployments", "daemonsets"), ("get",)),
    Rule("batch", ("jobs",), ("get",)),
    Rule("policy", ("poddisruptionbudgets",), ("list", "watch")),
    Rule("*", ("*/scale",), ("get",)),
    Rule(
        "coordination.k8s.io",
        ("leases",),
        ("get", "create", "update"),
        name=LEASE_NAME,
        namespace=LEASE_NAMESPACE,
    ),
)
_DELETING = Rule("", ("pods",), ("delete",))


def permissions(*, deleting: bool) -> list[Permission]:
    return [
        Permission(verb, resource, rule)
        for rule in ((*_RULES, _DELETING) if deleting else _RULES)
        for resource in rule.resources
        for verb in rule.verbs
    ]


def manifest(*, deleting: bool = False) -> str:
    """The YAML to apply. Deleting pods ignores their budgets, so it is granted only if asked."""
    mark = "" if deleting else "# "
    lines = [f"  {_line(rule)}" for rule in _RULES]
    lines.append(f"  {mark}{_line(_DELETING)} # Only --force-after and force_after need this.")
    return _HEAD + "\n".join(lines) + "\n"


def placeholders_denied(cluster: str, message: str) -> Problem:
    detail = (
        f"{cluster} said: {message.rstrip('.')}. To get room before it evicts, Fleetkeel creates "
        "placeholder pods. Apply what follows with kubectl, and bind both roles to your Kubernetes "
        f"user or group.\n\n{FOR_PLACEHOLDERS}"
    )
    return Problem("Placeholders are not set up", detail)


def _line(rule: Rule) -> str:
    parts = {"apiGroups": (rule.group,), "resources": rule.resources}
    if rule.name:
        parts["resourceNames"] = (rule.name,)
    parts["verbs"] = rule.verbs
    fields = (f"{key}: [{', '.join(map(_scalar, words))}]" for key, words in parts.items())
    return f"- {{ {', '.join(fields)} }}"


def _scalar(word: str) -> str:
    return word if word[:1].isalpha() else json.dumps(word)

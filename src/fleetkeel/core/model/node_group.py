"""An EKS managed node group, and how users name it."""

import re
from dataclasses import dataclass

from fleetkeel.core.problems import Problem, Refusal

PREFIX = "nodegroup:"
NAME_TAG, CLUSTER_TAG = "eks:nodegroup-name", "eks:cluster-name"
"""EKS puts these on the Auto Scaling group behind it."""
HOOK_SECONDS = 1800
"""How long EKS's termination hook can hold an instance."""
_WRITTEN = re.compile(rf"{PREFIX}([0-9A-Za-z][\w-]{{0,99}})/([0-9A-Za-z][\w-]{{0,62}})", re.ASCII)


@dataclass(frozen=True)
class NodeGroupName:
    cluster: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "NodeGroupName | None":
        """None for the name of an Auto Scaling group, which cannot have a colon."""
        if not text.startswith(PREFIX):
            return None
        if not (found := _WRITTEN.fullmatch(text)):
            detail = f'"{text[:255]}" names no node group. Write {PREFIX}CLUSTER/NAME.'
            raise Refusal(Problem("Invalid node group name", detail))
        return cls(found[1], found[2])

    def __str__(self) -> str:
        return f"{PREFIX}{self.cluster}/{self.name}"

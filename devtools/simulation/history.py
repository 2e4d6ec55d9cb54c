"""What happened in a seed, to print when it fails, and how often each kind of thing did."""

from collections import Counter

from devtools.simulation.account import Key, Write


class History:
    def __init__(self, clock) -> None:
        self._clock, self._start = clock, clock.now()
        self.lines: list[str] = []
        self.counts: Counter[str] = Counter()

    def note(self, text: str) -> None:
        self.lines.append(f"{self._clock.now() - self._start:8.2f} {text}")

    def count(self, kind: str) -> None:
        self.counts[kind] += 1

    def event(self, kind: str, detail: str = "") -> None:
        self.count(kind)
        self.note(f"{kind} {detail}".rstrip())

    def write(self, write: Write) -> None:
        """Leaves out answers to hooks and renewals of leases, which would drown the rest."""
        before, after = write.before, write.after
        effects = [
            f"{sign}{label(key)}"
            for sign, keys in (("+", write.added), ("-", write.removed), ("~", write.altered))
            for key in keys
            if sign != "~" or not key[1].startswith(("fleetkeel:runner", "fleetkeel:journal"))
        ]
        if before and _sizes(before) != _sizes(after):
            effects.append(f"{_sizes(before)} -> {_sizes(after)}")
        if before and before.ready != after.ready:
            effects.append(f"ready {before.ready} -> {after.ready}")
        call = write.call
        if effects or call.action not in ("CompleteLifecycleAction", "CreateOrUpdateTags"):
            who = "fleetkeel" if call.caller == "user" else call.caller
            self.note(f"    {who}: {call.action} {short(write.name)} {' '.join(effects)}")


def _sizes(group) -> str:
    return f"{group.min_size}/{group.desired}/{group.max_size}"


def short(name: str) -> str:
    return name if len(name) < 26 else f"{name[:-26]}{name[-4:]}"


def label(key: Key) -> str:
    kind, name = key
    return f"{kind}:{name.split('/')[1] if name.startswith('arn:') else name}"

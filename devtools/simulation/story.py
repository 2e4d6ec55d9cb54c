"""One seed: chooses a story, tells it, and says what happened."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from devtools.simulation import defects, tenants, wire
from devtools.simulation.account import SLOW_REACTIONS, Account
from devtools.simulation.checks.base import Violation
from devtools.simulation.checks.checker import Failed
from devtools.simulation.history import History
from devtools.simulation.stories import crowds
from devtools.simulation.stories.base import ROUTES, Story
from devtools.simulation.stories.hopeless import HopelessHandover, HopelessRoll, HopelessShift
from devtools.simulation.stories.karpenter import ToKarpenter
from devtools.simulation.stories.node_groups import BetweenNodeGroups
from devtools.simulation.stories.ordinary import BlueAndGreen, Lineage, OneGroup, Replaced
from devtools.simulation.stories.rolls import DrainedEdits, Rolled
from fleetkeel.sandbox import SWITCHES

# One seed in this many pays for botocore's validation, signing and XML.
OVER_HTTP_EVERY = 25
# These stories have fixed seeds, so that adding one leaves the other seeds as they were.
PERIOD, BY_REMAINDER = 32, {15: "between node groups", 31: "to Karpenter"}
# A seed draws these in order, so a switch that is added at the end leaves the others as they were.
_FIRST_SWITCHES = 27
ANSWERS = (*list(SWITCHES)[:_FIRST_SWITCHES], SLOW_REACTIONS, *list(SWITCHES)[_FIRST_SWITCHES:])
LIKELIHOOD_OF_AN_ANSWER = 0.2
# Each with whether it has a cluster, and its likelihood.
STORIES: dict[str, tuple[type[Story], bool, int]] = {
    "one group": (OneGroup, False, 36),
    "replacements": (Replaced, False, 8),
    "lineage": (Lineage, False, 10),
    "blue and green": (BlueAndGreen, False, 12),
    "drained lineage": (Lineage, True, 7),
    "drained blue and green": (BlueAndGreen, True, 11),
    "hopeless shift": (HopelessShift, True, 6),
    "hopeless handover": (HopelessHandover, True, 2),
    "roll": (Rolled, False, 4),
    "drained roll": (Rolled, True, 6),
    "drained edits": (DrainedEdits, True, 6),
    "hopeless roll": (HopelessRoll, True, 4),
    "groups rolled together": (crowds.RolledTogether, True, 5),
    "moves at once": (crowds.MovedAtOnce, True, 8),
    "to Karpenter": (ToKarpenter, True, 0),
    "between node groups": (BetweenNodeGroups, True, 0),
}
_CONSEQUENCES = (
    *(f"story: {kind}" for kind in STORIES),
    *(f"apply: {action}" for action in ("create", "update", "replace", "destroy", "none")),
    *(
        f"{kind} {result}"
        for kind in ("plan", "apply", "shift", "rollback", "roll", "drain")
        for result in ("succeeded", "failed", "killed")
    ),
    *(f"{kind} takes instances" for kind in ("shift", "rollback", "lineage", "roll", "apply")),
    *(f"{kind} of an unfinished move" for kind in ("shift", "rollback", "roll", "abandon")),
    *(f"autoscaler writes {when} runs" for when in ("between", "during")),
    *(f"killed create {fate}" for fate in ("imported", "deleted")),
    *(f"group with {trait}" for trait in ("weight", "warm_pool", "protects")),
    *(f"hopeless: {kind}" for kind in defects.CAUSES),
    *(f"AWS: {answer}" for answer in ANSWERS),
    *tenants.KINDS,
    *crowds.KINDS,
    *ROUTES,
    "apply cuts capacity",
    "apply drains a cut",
    "apply starts a refresh",
    "attachment removed in a replacement",
    "attachments inherited",
    "drained node terminated",
    "healthy targets judged",
    "launch with hooks",
    "limit judged in a replacement",
    "new pod went first",
    "person deletes the group",
    "plan with -refresh=false",
    "pod evicted",
    "pod targets judged",
    "pods behind a Local target group judged",
    "retries exhausted",
    "saved plan goes stale",
    "saved replacement goes stale",
    "short pages",
    "size edited in a replacement",
    "surge judged",
    "template edited mid-roll",
    "undisturbed roll",
    "unknown value",
    "untaint",
)


@dataclass(frozen=True)
class Result:
    seed: int
    violation: Violation | None
    history: list[str]
    counts: Counter[str]


def kind_of(seed: int) -> str:
    if kind := BY_REMAINDER.get(seed % PERIOD):
        return kind
    likelihoods = [likelihood for *_, likelihood in STORIES.values()]
    return Random(f"story {seed}").choices(list(STORIES), likelihoods)[0]


def answers_of(seed: int) -> list[str]:
    random = Random(f"answers {seed}")
    return [each for each in ANSWERS if random.random() < LIKELIHOOD_OF_AN_ANSWER]


def run(
    seed: int, *, over_http: bool | None = None, answers: Collection[str] | None = None
) -> Result:
    kind, answers = kind_of(seed), answers_of(seed) if answers is None else answers
    teller, has_cluster, _ = STORIES[kind]
    account = Account(seed, has_cluster=has_cluster, answers=answers)
    history = History(account.clock)
    history.event(f"story: {kind}")
    for answer in answers:
        history.event(f"AWS: {answer}")
    over_http = seed % OVER_HTTP_EVERY == 0 if over_http is None else over_http
    with wire.seeded(seed):
        story = teller(Random(seed), account, history, over_http)
        with suppress(Failed):
            story.tell()
    history.counts.update(dict.fromkeys(_repertoire(story), 0))
    history.counts["calls"] = len(account.sandbox.reads()) + len(account.sandbox.writes())
    history.note(f"{history.counts['calls']} calls")
    return Result(seed, next(iter(story.checker.violations), None), history.lines, history.counts)


def _repertoire(story: Story) -> list[str]:
    """Everything that must happen in some seed, if the seeds are to mean anything."""
    chosen = (*story.editor.edits, *story.outsiders.acts, *story.operator.troubles.kinds)
    return [*chosen, *_CONSEQUENCES]

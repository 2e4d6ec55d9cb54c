"""A move in the user's words: its steps beforehand, and what is left to do afterwards."""

from fleetkeel.core.model import marks
from fleetkeel.core.model.group import Group, capacity
from fleetkeel.core.model.journal import STEPS, JournalEntry, Step, digest
from fleetkeel.core.moves import growth, kinds
from fleetkeel.core.moves.group_changes import discovery_tags
from fleetkeel.core.moves.move import Move
from fleetkeel.core.moves.options import Request
from fleetkeel.core.rules.sizing import Sizes
from fleetkeel.core.wording import counted

Outline = dict[Step, str]


def shift(request: Request, move: JournalEntry, blue: Group, green: Group | None) -> Outline:
    options, target = request.options, move.extra + max(move.target, blue.desired)
    peer = green.label if green else move.peer
    missing = blue.attachments.keys() - (green.attachments if green else ())
    attach = f" and give {peer} {counted(len(missing), 'attachment')}" if missing else ""
    pace = f"{options.step.of(target)} at a time"
    if options.surge:
        pace = f"at most {options.surge.of(move.target)} ahead of {blue.label}"
    drain = f"Cordon {blue.label}, then drain and terminate"
    remove = "Terminate" if request.cluster is None else drain
    return {
        "open": f"Start the journal{attach}",
        "canary": f"Wait for a canary in {peer}",
        "grow": f"Grow {peer} to {target}, {pace}",
        "fence": f"Stop {blue.label} from growing and hide it from the autoscaler",
        "empty": f"{remove} its instances, {options.batch.of(target)} at a time",
        "finish": f"Undo temporary changes and mark {blue.label} retired",
    }


def drain(move: Move) -> Outline:
    blue, pool = move.blue.group, move.journal.peer
    room = f", once {move.supply.name} has made room for their pods" if move.supply else ""
    canary: Outline = {"canary": f"Wait for a canary in {pool}"} if pool else {}
    return {
        **canary,
        "fence": f"Stop {blue.label} from growing and hide it from the autoscaler",
        "empty": f"Cordon {blue.label}, then drain and terminate its instances, "
        f"{move.options.batch.of(blue.desired)} at a time{room}",
        "finish": f"Undo temporary changes and mark {blue.label} retired",
    }


def handover(move: Move) -> Outline:
    blue, peer = move.blue.group.label, move.green.group.label if move.green else move.journal.peer
    remove = "Drain and terminate" if move.journal.kubernetes else "Terminate"
    growing: Outline = {"grow": f"Grow {peer} to the size of {blue}"} if peer else {}
    return {
        **growing,
        "fence": f"Stop {blue} from growing and hide it from the autoscaler",
        "empty": f"{remove} the instances of {blue}",
        "finish": f"Undo temporary changes and mark {blue} retired",
    }


def scale_in(group: Group, sizes: Sizes) -> Outline:
    bounds = f"a minimum of {sizes.min_size} and a maximum of {sizes.max_size}"
    return {
        "trim": f"Drain and terminate the emptiest nodes of {group.label}, down to {sizes.desired}",
        "finish": f"Undo temporary changes, and give {group.label} {bounds}",
    }


def remaining(steps: Outline, entry: JournalEntry) -> Outline:
    return {step: text for step, text in steps.items() if step in STEPS[STEPS.index(entry.step) :]}


def rollback(request: Request, move: JournalEntry, blue: Group, green: Group | None) -> Outline:
    remove = "Terminate" if request.cluster is None else "Drain and terminate"
    peer = green.label if green else move.peer
    shrink: Outline = {
        "fence": f"Stop {peer} from growing",
        "empty": f"{remove} the instances that {peer} has gained",
    }
    return {
        "open": f"Reopen {blue.label}",
        "canary": f"Wait for a canary in {blue.label}",
        "grow": f"Bring {blue.label} back to size",
        **(shrink if green else {}),
        "finish": "Undo the remaining changes and remove the journal",
    }


def roll(move: Move, *, drains: bool) -> Outline:
    name, surge = move.blue.name, min(growth.surge(move) or 0, capacity(move.old))
    old = counted(len(move.old), "old instance")
    return {
        "open": f"Start the journal of {name} and stop its zones from rebalancing",
        "canary": f"Wait for a canary in {name}",
        "empty": f"{'Drain and replace' if drains else 'Replace'} {old} of {name}, "
        f"evenly across zones, with at most {surge} extra",
        "finish": f"Undo temporary changes to {name}",
    }


def abandon(move: Move, *, drains: bool) -> Outline:
    name = move.blue.name
    return {
        "open": f"Reopen the nodes of {name}" if drains else f"Take hold of {name}",
        "trim": f"Terminate what is left of the surge{', where it runs no pod' if drains else ''}",
        "finish": f"Undo temporary changes to {name}",
    }


def advice(move: JournalEntry, blue: Group, green: Group) -> list[str]:
    """The configuration edits that finish a shift."""
    given = [each for each in green.attachments if digest(each) in move.attached]
    tags = [marks.AUTOSCALER_PREFIX + key for key in discovery_tags(green) if key in move.tagged]
    return [
        *kinds.of(blue).advice(blue, move),
        *([f"Declare {green.label}'s new attachments: {', '.join(given)}."] if given else []),
        *([f"Declare {green.label}'s new tags: {', '.join(tags)}."] if tags else []),
        f"If its configuration enforces a size, set {green.label} to {green.desired} there.",
    ]

"""Makes the calls to AWS that a move's actions stand for."""

from dataclasses import replace
from functools import partial

from fleetkeel.aws.autoscaling import writes
from fleetkeel.aws.client import errors, polling
from fleetkeel.aws.client.region import Region
from fleetkeel.core.model.group import Group
from fleetkeel.core.model.marks import AUTOSCALER_PREFIX
from fleetkeel.core.moves import actions, acts
from fleetkeel.core.moves.move import Memory
from fleetkeel.core.rules.sizing import SizeWrite
from fleetkeel.core.values import only
from fleetkeel.core.wording import listed
from fleetkeel.engine.kinds.controls import Controls, TurnedAway


def write(
    aws: Region,
    group: Group,
    controls: Controls,
    action: actions.OnGroup,
    memory: Memory,
    expires_at: float,
) -> str:
    """Returns what it did, in words. `expires_at` is that of its permit."""
    match action:
        case actions.SetSizes(_, low, high, desired):
            controls.set_sizes(group, SizeWrite(low, high, desired))
            sizes = {"min": low, "max": high, "desired": desired}.items()
            return "set " + ", ".join(f"{key} to {size}" for key, size in sizes if size is not None)
        case actions.Suspend(name, processes):
            writes.suspend(aws, name, processes)
            return f"suspended {', '.join(processes)}"
        case actions.Resume(name, processes):
            writes.resume(aws, name, processes)
            return f"resumed {', '.join(processes)}"
        case actions.PutDiscoveryTags(name, tags):
            listing = [
                {"key": AUTOSCALER_PREFIX + key, "value": value, "propagate_at_launch": propagates}
                for key, (value, propagates) in tags.items()
            ]
            writes.put_tags(aws, name, listing)
            return "added cluster-autoscaler's discovery tags"
        case actions.DeleteDiscoveryTags(name, keys):
            writes.delete_tags(aws, name, [AUTOSCALER_PREFIX + key for key in keys])
            return "removed cluster-autoscaler's discovery tags"
        case actions.Attach(name, attachments):
            writes.attach(aws, name, attachments)
            return f"attached {', '.join(attachments)}"
        case acts.Detach(_, identifiers):
            writes.detach(aws, group, identifiers)
            return f"detached {', '.join(identifiers)}"
        case actions.SizeWarmPool(name, low, high):
            pool = {**only(group.arguments["warm_pool"]), "min_size": low}
            writes.put_warm_pool(aws, name, {**pool, "max_group_prepared_capacity": high})
            return "restored the warm pool's size" if low or high else "emptied the warm pool"
        case acts.Terminate():
            decrement = controls.decrements(group, action.decrement)
            _terminate(aws, replace(action, decrement=decrement), memory, expires_at)
            return f"terminated {listed(action.instance_ids)}"
    raise AssertionError(f"cannot perform {type(action).__name__}")


def _terminate(aws: Region, action: acts.Terminate, memory: Memory, expires_at: float) -> None:
    singly = memory.terminates_singly
    for ids in writes.batches(action.instance_ids, 1) if singly else [action.instance_ids]:
        memory.terminated_at |= dict.fromkeys(ids, aws.clock.now())
        send = (
            partial(writes.terminate_one, aws, ids[0], decrement=action.decrement)
            if singly
            else partial(writes.terminate, aws, action.group, ids, decrement=action.decrement)
        )
        try:
            # A new look would first write the sizes again, and might use up the quota each time.
            polling.retry(aws.clock, expires_at - aws.clock.now(), send, errors.is_throttled)
        except errors.AWS_ERRORS as error:
            for each in ids if errors.was_turned_away(error) else ():
                del memory.terminated_at[each]
            is_unknown = not singly and errors.faults_parameter(error, "InstanceId")
            memory.terminates_singly |= is_unknown
            # Otherwise one of them has gone by itself, or is not yet in a state to be terminated.
            if is_unknown or errors.code(error) == "ValidationError":
                detail = f"AWS will not terminate the batch: {errors.message(error)}"
                raise TurnedAway(detail) from error
            raise

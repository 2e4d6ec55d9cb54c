"""A local AWS on loopback: our own Auto Scaling, with moto behind it for other services."""

from fleetkeel.sandbox.actors import Autoscaler, HookResponder
from fleetkeel.sandbox.calls import Call
from fleetkeel.sandbox.clocks import FastClock, SteppedClock
from fleetkeel.sandbox.facade import Sandbox
from fleetkeel.sandbox.world import InstanceEvent

__all__ = [
    "Autoscaler",
    "Call",
    "FastClock",
    "HookResponder",
    "InstanceEvent",
    "Sandbox",
    "SteppedClock",
]

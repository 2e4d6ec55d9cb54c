"""How long AWS gets to show a change, before we believe a read that lacks it.

AWS documents no bound, so these are guesses.
"""

WRITE_SECONDS = 10
"""For a size that we have written, or an instance refresh that we may have started."""
LAUNCH_SECONDS = 15
"""For an instance whose launch was under way."""
SURPRISE_SECONDS = 20
"""For a read that would make us give up: a group that is missing, or that has another size."""

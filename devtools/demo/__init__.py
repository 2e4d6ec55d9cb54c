"""`make demo`: the examples, run by a real CLI against the sandbox."""

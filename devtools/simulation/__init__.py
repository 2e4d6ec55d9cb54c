"""Runs the real provider and rollout against the sandbox, with faults.

See docs/contributing/simulation.md.
"""

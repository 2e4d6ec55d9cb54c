"""The rules: group model, policy, ownership, planner, readiness. No SDK, I/O or clock."""

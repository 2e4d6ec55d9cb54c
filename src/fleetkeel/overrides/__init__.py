"""fleetkeel.hcl, module discovery and generated files."""

"""The Terraform plugin: protocol, schema, state and diagnostics."""

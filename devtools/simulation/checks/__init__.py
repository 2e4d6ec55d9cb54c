"""The invariants. They judge by what the sandbox did, and import nothing of the product's rules."""

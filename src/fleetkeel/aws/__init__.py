"""Sessions, the mapping of arguments to the API, batched reads and the executor of steps."""

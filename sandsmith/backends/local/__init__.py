"""The `subprocess` backend."""

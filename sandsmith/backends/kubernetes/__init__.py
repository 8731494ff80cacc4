"""The `kubernetes` backend."""

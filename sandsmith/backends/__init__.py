"""The built-in sandbox backends."""

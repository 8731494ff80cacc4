"""The built-in listeners."""

"""The built-in project kinds."""

"""Generated tools."""

"""Reading and profiling users' data files."""

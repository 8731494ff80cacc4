"""Reading and profiling users' data files. Importing this package does not import pandas."""

from sandsmith.tables.layout import sniff
from sandsmith.tables.profiles import profile
from sandsmith.tables.source import loader_source

__all__ = ["loader_source", "profile", "sniff"]

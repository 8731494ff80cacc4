"""Reading and profiling users' data files. Importing this package does not import pandas."""

from sandsmith.tables.layout import sniff, sniff_all, whole_file
from sandsmith.tables.profiles import profile
from sandsmith.tables.source import loader_source

__all__ = ["loader_source", "profile", "sniff", "sniff_all", "whole_file"]

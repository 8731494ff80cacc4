"""Reading and profiling users' data files. Importing this package does not import pandas."""

from sandsmith.tables.layout import sniff, sniff_all, whole_file
from sandsmith.tables.profiles import profile

__all__ = ["profile", "sniff", "sniff_all", "whole_file"]

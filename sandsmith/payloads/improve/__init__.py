"""Tests, compares and times versions of a function. This package runs only inside a sandbox.

It needs Python 3.10 and, to generate inputs from type hints, hypothesis. Pickles pass only between
its own processes; the host reads one JSON report.
"""

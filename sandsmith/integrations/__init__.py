"""Sandsmith inside other frameworks: `parent`, `langchain`, `deepagents` and `inspect`.

Modules whose names begin with an underscore are private.
"""

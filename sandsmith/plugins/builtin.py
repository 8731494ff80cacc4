"""Announces the built-in validators and recipes."""

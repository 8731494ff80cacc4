"""Ties the words of a question to a table, and lists the intents that account for all of them."""

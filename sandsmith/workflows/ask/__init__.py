"""The `ask` workflow: a question about a table becomes a checked, reusable tool and an answer."""

"""Plugin discovery, and the built-in validators and recipes."""

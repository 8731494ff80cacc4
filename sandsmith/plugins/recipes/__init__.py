"""The built-in recipes. `catalog` declares them; the other modules are their code, sent as text."""

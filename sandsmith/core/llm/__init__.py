"""The model client, and the parsing of replies."""

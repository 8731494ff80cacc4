"""Settings: their schema, and loading them from files and the environment."""

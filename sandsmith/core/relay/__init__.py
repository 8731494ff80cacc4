"""Reaches the guest program through a service's process API, which may lose or repeat data."""

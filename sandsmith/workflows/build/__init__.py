"""The project factory: from a written spec to a project that builds and passes its tests."""

"""Reports which libraries a sandbox's image has, without importing them."""

from importlib import metadata, util


def survey(modules: list[str]) -> tuple[list[str], str | None]:
    """Return those of `modules` that are missing, and the version of pandas."""
    missing = [name for name in modules if util.find_spec(name) is None]
    return missing, metadata.version("pandas") if util.find_spec("pandas") else None

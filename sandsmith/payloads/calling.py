"""The one way to run Sandsmith's own code in a sandbox."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from sandsmith.core.events import own_call
from sandsmith.core.results import Result
from sandsmith.core.sandbox import OutputCallback, Sandbox

_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(r"^\s*from (sandsmith[\w.]*) import ", re.MULTILINE)


async def call(
    box: Sandbox,
    target: str,
    arguments: dict[str, Any] | None = None,
    *,
    timeout: float | None = None,
    on_output: OutputCallback | None = None,
) -> Result:
    """Call `package.module:function` in a sandbox's interpreter, with JSON data as arguments.

    The module travels with those of ours that it imports, which it must do in the form
    `from sandsmith.package.module import name`. None is imported on the host, and none adds a
    name to the interpreter's variables. The result's `value` is the `repr` of what is returned.
    """
    module, _, function = target.partition(":")
    request = {"sources": sources_of(module), "module": module, "function": function}
    text = json.dumps({**request, "arguments": arguments or {}})
    importer = source("sandsmith.payloads.importer")
    program = f"(lambda scope: exec({importer!r}, scope) or scope['call']({text!r}))({{}})"
    token = own_call.set((program, target, arguments or {}))
    try:
        return await box.run(program, timeout=timeout, on_output=on_output)
    finally:
        own_call.reset(token)


@cache
def source(module: str) -> str:
    """Return the text of one of our modules, without importing it."""
    return _ROOT.joinpath(*module.split(".")).with_suffix(".py").read_text(encoding="utf-8")


@cache
def sources_of(module: str) -> dict[str, str]:
    """Return the texts of a module and of all of ours that it imports."""
    found: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = source(name)
            waiting += _OWN_IMPORT.findall(found[name])
    return found

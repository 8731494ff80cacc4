"""Checks that the configured parts can work."""

import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from sandsmith.app.application import Runtime
from sandsmith.core.errors import ConfigError, SandsmithError
from sandsmith.core.llm.client import ModelClient
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Sandbox

_NEEDED_IN_SANDBOX = ("pandas", "pyarrow", "scipy", "matplotlib")
_FIND_MISSING = """
import importlib.util
print(*(name for name in {names!r} if importlib.util.find_spec(name) is None))
"""
# It has the features of the workflows' schemas that services are apt to reject.
_TRIAL_SCHEMA = {"type": "array", "items": {"enum": ["ready"]}, "minItems": 1, "maxItems": 1}
_TRIAL_PROMPT = 'Reply with this JSON and nothing else: ["ready"]'

Report = list[tuple[str, Health]]


async def examine(runtime: Runtime, *, live: bool = False) -> Report:
    """Return each check's name and outcome. One that fails does not stop the others.

    With `live`, each model that seems ready is sent one small request.
    """
    checks: dict[str, Callable[[Runtime], Awaitable[Report]]] = {
        "state": _state,
        "plugins": _plugins,
        "sandbox": _sandbox,
        "model": partial(_models, live=live),
    }
    report: Report = []
    for name, check in checks.items():
        try:
            report += await check(runtime)
        except SandsmithError as error:
            report.append((name, Health(ok=False, detail=str(error))))
    return report


async def _state(runtime: Runtime) -> Report:
    home: Path = runtime.config.home
    active = len(runtime.parts.registry.tools("active"))
    try:
        tempfile.TemporaryFile(dir=next(p for p in (home, *home.parents) if p.exists())).close()
    except OSError as error:
        fix = "Set SANDSMITH_HOME to a folder that you can write to."
        return [("state", Health(ok=False, detail=f"{home}: {error.strerror}", fix=fix))]
    return [("state", Health(ok=True, detail=f"{home}; active tools: {active}"))]


async def _plugins(runtime: Runtime) -> Report:
    runtime.parts.validators(())
    found = runtime.plugins
    broken = "; ".join(f"{bad.plugin}: {bad.reason}" for bad in found.broken)
    fix = "Reinstall it, or add it to plugins.disabled." if broken else ""
    return [
        ("plugins", Health(ok=not broken, detail=broken or f"{len(found.entries)} found", fix=fix))
    ]


async def _sandbox(runtime: Runtime) -> Report:
    name, backend = await runtime.sandboxes.choose(runtime.sandboxes.settings())
    health = await backend.check()
    if not health.ok:
        return [(f"sandbox {name}", health)]
    async with runtime.parts.sandbox(preload=()) as box:
        result = await box.run(_FIND_MISSING.format(names=_NEEDED_IN_SANDBOX))
        toolchains = await _toolchains(runtime, box)
    lacking = result.stdout.split() if result.status == "ok" else _NEEDED_IN_SANDBOX
    libraries = Health(
        ok=not lacking,
        detail=f"lacks {', '.join(lacking)}" if lacking else ", ".join(_NEEDED_IN_SANDBOX),
        fix="Install them in the sandbox's image." if lacking else "",
    )
    return [(f"sandbox {name}", health), ("sandbox libraries", libraries), *toolchains]


async def _toolchains(runtime: Runtime, box: Sandbox) -> Report:
    """Say what `build` can make. Only `build` needs these, so a lack fails nothing."""
    report: Report = []
    for name in sorted(runtime.plugins.names("project") - set(runtime.config.plugins.disabled)):
        try:
            found = await runtime.parts.project_kind(name).check(box)
        except ConfigError as error:
            found = Health(ok=False, detail=str(error))
        detail = found.detail if found.ok else f"Not available. {found.detail}"
        report.append((f"build {name}", Health(ok=True, detail=detail, fix=found.fix)))
    return report


async def _models(runtime: Runtime, *, live: bool) -> Report:
    clients: dict[str, ModelClient] = {}
    for role in ("reasoning", "coding"):
        client = await runtime.models.for_role(role)
        clients |= {model.name: client.only(model) for model in client.models}
    report: Report = []
    for name, client in clients.items():
        ((_, health),) = await client.check()
        report.append((f"model {name}", health))
        if live and health.ok:
            report.append((f"model {name}, live", await _try_model(client)))
    return report


async def _try_model(client: ModelClient) -> Health:
    """Ask as a workflow does, with its temperature and its limit on tokens."""
    began = time.monotonic()
    try:
        await client.extract_json(_TRIAL_PROMPT, _TRIAL_SCHEMA)
    except SandsmithError as error:
        return Health(ok=False, detail=str(error))
    facts = [f"answered in {time.monotonic() - began:.1f} s"]
    if client.models[0].thinks:
        facts.append("it thinks first")
    facts.append(f"prompts are sized for {await client.prompt_characters():,} characters")
    return Health(ok=True, detail="; ".join(facts))

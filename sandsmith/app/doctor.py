"""Checks that the configured parts can work."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from sandsmith.app.application import Runtime
from sandsmith.app.sandboxes import isolation_warning
from sandsmith.core.config.checking import unknown_keys
from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.config.schema import BY_PLUGIN_NAME, Config
from sandsmith.core.errors import ConfigError, SandsmithError
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Capability, Sandbox, SandboxBackend
from sandsmith.registry.files import why_unwritable

if TYPE_CHECKING:
    from sandsmith.core.llm.client import ModelClient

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
        "config": _config,
        "registry": _registry,
        "plugins": _plugins,
        "validators": _validators,
        "sources": _sources,
        "prompts": _prompts,
        "listeners": _listeners,
        "sandbox": _sandbox,
        "model": partial(_models, live=live),
    }
    report: Report = []
    for name, check in checks.items():
        report += await _guarded(name, check(runtime))
    return report


async def _guarded(name: str, check: Awaitable[Report]) -> Report:
    try:
        return await check
    except SandsmithError as error:
        return [(name, Health(ok=False, detail=str(error)))]
    except ModuleNotFoundError as error:  # as in an install that is for sandboxes alone
        detail = f"The module {error.name} is not installed."
        fix = "To use the workflows, install Sandsmith with its dependencies."
        return [(name, Health(ok=False, detail=detail, fix=fix))]


async def _state(runtime: Runtime) -> Report:
    config = runtime.config
    folders = {
        "paths.output_dir": config.path("output_dir"),
        "paths.sandbox_workspace": config.path("sandbox_workspace"),
        "logging.file": config.log_file.parent,
    }
    if reason := why_unwritable(config.home):
        fix = "Set SANDSMITH_HOME to a folder that you can write to."
        return [("state", Health(ok=False, detail=f"{config.home}: {reason}.", fix=fix))]
    for key, folder in folders.items():
        if reason := why_unwritable(folder):
            fix = f"Make it writable, or change {key}."
            return [("state", Health(ok=False, detail=f"{folder}: {reason}.", fix=fix))]
    return [("state", Health(ok=True, detail=str(config.home)))]


async def _config(runtime: Runtime) -> Report:
    """Check what no run of this profile would: the keys of the others, and unused sections."""
    config = runtime.config
    for (section, key), kind in BY_PLUGIN_NAME.items():
        names = getattr(getattr(config, section), key).keys() - {"auto"}
        runtime.plugins.require_known(kind, f"{section}.{key}", names)
    for name, values in config.profiles.items():
        if problems := unknown_keys(Config, values or {}, f"profiles.{name}"):
            raise ConfigError(problems)
    detail = f"profile {config.profile}" if config.profile else "no profile"
    return [("config", Health(ok=True, detail=detail))]


async def _registry(runtime: Runtime) -> Report:
    registry = runtime.parts.registry
    detail = f"active tools: {len(registry.tools('active'))}"
    if runtime.config.tools.read_only:
        return [("registry", Health(ok=True, detail=f"{detail}; read-only"))]
    if reason := registry.why_read_only():
        fix = "Make it writable, or set tools.read_only if it should only serve its tools."
        return [
            ("registry", Health(ok=False, detail=f"{reason} No new tool can be made.", fix=fix))
        ]
    if unknown := registry.unknown_files():
        fix = f"Run: sandsmith tools import {unknown[0].parent}"
        detail += f"; tool files that are not in the index: {len(unknown)}."
        return [("registry", Health(ok=True, detail=detail, fix=fix))]
    return [("registry", Health(ok=True, detail=detail))]


async def _plugins(runtime: Runtime) -> Report:
    found, disabled = runtime.plugins, runtime.config.plugins.disabled
    broken = "; ".join(f"{bad.plugin}: {bad.reason}" for bad in found.broken)
    if broken:
        health = Health(ok=False, detail=broken, fix="Reinstall it, or add it to plugins.disabled.")
    elif misspelt := found.unknown_disabled():
        health = Health(ok=False, detail=" ".join(misspelt))
    else:
        off = f"; disabled: {', '.join(disabled)}" if disabled else ""
        health = Health(ok=True, detail=f"{len(found.entries)} found{off}")
    return [("plugins", health)]


async def _validators(runtime: Runtime) -> Report:
    section = runtime.config.validation
    runtime.parts.validators(section.options)
    added = f"the built-in ones and {', '.join(section.extra_validators)}"
    detail = added if section.extra_validators else "the built-in ones"
    return [("validators", Health(ok=True, detail=detail))]


async def _sources(runtime: Runtime) -> Report:
    return [("sources", Health(ok=True, detail=", ".join(runtime.parts.sources)))]


async def _prompts(runtime: Runtime) -> Report:
    prompts = runtime.parts.prompts
    own, unused = prompts.check_overrides(), " ".join(prompts.unused_overrides())
    return (
        [("prompts", Health(ok=True, detail=f"yours: {', '.join(own)}.", fix=unused))]
        if own
        else []
    )


async def _listeners(runtime: Runtime) -> Report:
    async def check(name: str) -> Report:
        runtime.listeners.made[name].check()
        detail = str(runtime.config.audit.file or "ready") if name == "audit" else "ready"
        return [(f"listener {name}", Health(ok=True, detail=detail))]

    report: Report = []
    for name in runtime.listeners.made:
        report += await _guarded(f"listener {name}", check(name))
    return report


async def _sandbox(runtime: Runtime) -> Report:
    """Check the sandbox of the `sandbox` section, and that of each workflow that has its own."""
    section = runtime.config.sandbox
    report = await _guarded("sandbox", _one_sandbox(runtime, section, ""))
    for name in section.workflows:
        check = _one_sandbox(runtime, section.for_workflow(name), name)
        report += await _guarded(f"sandbox for {name}", check)
    return report


def _capabilities(name: str, backend: SandboxBackend) -> Health:
    has = [each for each in Capability if each in backend.capabilities]
    lacks = [each for each in Capability if each not in has] + sorted(backend.lacks)
    detail = f"{', '.join(has) or 'none'}{'; lacks ' if lacks else ''}{', '.join(lacks)}."
    warning = isolation_warning(name, backend)
    return Health(ok=True, detail=detail, fix=f"Warning: {warning}" if warning else "")


async def _one_sandbox(runtime: Runtime, section: SandboxConfig, workflow: str) -> Report:
    sandboxes, suffix = runtime.sandboxes, f" for {workflow}" if workflow else ""
    settings = sandboxes.adjusted(section, {"preload": ()})
    name, backend = await sandboxes.choose(settings)
    health = await backend.check()
    report = [(f"sandbox {name}{suffix}", health)]
    if not health.ok:
        return report
    report.append((f"sandbox capabilities{suffix}", _capabilities(name, backend)))
    builds = workflow == "build" or (not workflow and "build" not in section.workflows)
    async with sandboxes.open(settings) as box:
        result = await box.run(_FIND_MISSING.format(names=_NEEDED_IN_SANDBOX))
        toolchains = await _toolchains(runtime, box) if builds else []
    if workflow == "build":  # which needs none of the data libraries
        return report + toolchains
    lacking = result.stdout.split() if result.status == "ok" else _NEEDED_IN_SANDBOX
    libraries = Health(
        ok=not lacking,
        detail=f"lacks {', '.join(lacking)}" if lacking else ", ".join(_NEEDED_IN_SANDBOX),
        fix="Install them in the sandbox's image." if lacking else "",
    )
    return [*report, (f"sandbox libraries{suffix}", libraries), *toolchains]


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


async def _try_model(client: "ModelClient") -> Health:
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

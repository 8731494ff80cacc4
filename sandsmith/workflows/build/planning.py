"""The steps of `build` before any code is written: provision, policy, scaffold and manifest."""

import secrets
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Literal

from sandsmith.core.errors import InputError, ReplyError, ServiceError
from sandsmith.core.events import report_warning
from sandsmith.core.sandbox import Ability
from sandsmith.core.text import counted
from sandsmith.registry.files import safe_name
from sandsmith.workflows.build.context import Context
from sandsmith.workflows.build.credentials import certificates
from sandsmith.workflows.build.folder import require_empty
from sandsmith.workflows.build.job import Contract, Job
from sandsmith.workflows.build.paths import refusal
from sandsmith.workflows.build.registries import default_registries
from sandsmith.workflows.context import Parts, open_offline
from sandsmith.workflows.safe_text import storable
from sandsmith.workflows.schemas import list_of, object_of, text_of
from sandsmith.workflows.validation import configured_validators

_ERRORS_RECALLED = 6


_CONTRACT = object_of(
    name=text_of(60),
    summary=text_of(600),
    layout=list_of(text_of(300), 12),
    entities=list_of(object_of(name=text_of(60), fields=list_of(text_of(120), 20)), 12),
    routes=list_of(text_of(120), 20),
    libraries=list_of(text_of(60), 10),
)


def briefing(parts: Parts, job: Job) -> dict[str, Any]:
    """Return what every prompt is given."""
    failures = [
        {"phase": each.reached, "errors": each.errors[:_ERRORS_RECALLED], "reason": each.reason}
        for each in job.attempts
        if each.generation < job.generation and each.action != "mechanical"
    ]
    return {
        "spec": job.request.spec.strip(),
        "guidance": parts.project_kind(job.kind).guidance.strip(),
        "protected": parts.project_kind(job.kind).protected,
        "contract": job.contract and job.contract.model_dump(),
        "skeleton": sorted(job.skeleton or ()),
        "manifest": job.manifest,
        "failures": failures[-3:],
    }


async def ask_reasoning_model(
    parts: Parts, job: Job, template: str, schema: Mapping[str, Any], **values: Any
) -> Any:
    prompt = parts.prompts.render(template, **briefing(parts, job), **values)
    model = await parts.model("reasoning")
    return await model.extract_json(prompt, schema, max_tokens=parts.config.build.reply_tokens)


def _nothing_planned(job: Job, what: str, cause: object) -> tuple[Literal["regenerate"], str]:
    """End this generation, which has nothing to write."""
    job.record("generate", [f"The model gave no usable {what}. {cause}"])
    return "regenerate", f"no usable {what}"


async def provision(context: Context, job: Job) -> tuple[Literal["policy"], str]:
    """Refuse now what would stop the run later. No model is asked."""
    parts = context.parts
    asked, settings = job.request, parts.config.build
    if not asked.spec.strip():
        raise InputError("There is no spec. Say what should be built.")
    job.kind, job.token = asked.kind or settings.kind, secrets.token_hex(4)
    kind = parts.project_kind(job.kind)
    job.folder = asked.project_dir or str(parts.config.path("output_dir") / f"build-{job.token}")
    job.registry = bool(settings.registry_for(job.kind))
    require_empty(Path(job.folder))
    certificates(settings)
    configured_validators(parts, "build")  # one that is badly set up is refused here
    await parts.require(Ability.EXEC, "to build and test a project")
    async with AsyncExitStack() as held:
        box, network = await open_offline(parts, held, preload=())
        health = await kind.check(box)
        if health.ok:
            job.registries = await default_registries(kind, box)
    if network == "all":
        report_warning("This sandbox cannot deny the network, so the project is built with it.")
    if not health.ok:
        raise ServiceError(f"Cannot build a {job.kind} project: {health.detail} {health.fix}")
    addresses = (settings.proxy, settings.registry_for(job.kind))
    if settings.allow_scripts and any("@" in (address or "") for address in addresses):
        report_warning("build.allow_scripts is on, so packages can read the registry credentials.")
    return "policy", f"{job.kind}, {health.detail}"


async def policy(context: Context, job: Job) -> tuple[Literal["scaffold", "regenerate"], str]:
    try:
        contract = Contract(
            **await ask_reasoning_model(context.parts, job, "build_policy", _CONTRACT)
        )
    except ReplyError as error:
        return _nothing_planned(job, "architecture", error)
    name = safe_name(contract.name, "project").replace("_", "-")
    # The skeleton is made once, and bears the name.
    contract.name = job.contract.name if job.contract else name
    paths = (route.split()[0] for route in contract.routes if route.startswith("/"))
    contract.routes = list(dict.fromkeys(path for path in paths if not path.startswith("//")))
    # A package with the project's own name is a stranger's.
    others = (each for each in contract.libraries if safe_name(each, "") != name.replace("-", "_"))
    contract.libraries = list(dict.fromkeys(others))
    job.contract = contract
    found = {"routes": contract.routes, "libraries": contract.libraries}
    lists = (f"{key} {', '.join(values)}" for key, values in found.items() if values)
    return "scaffold", "; ".join([contract.name, *lists])


async def scaffold(context: Context, job: Job) -> tuple[Literal["manifest"], str]:
    assert job.contract
    kind, note = context.parts.project_kind(job.kind), ""
    if job.skeleton is None:
        job.skeleton = await context.scaffold(job, kind, job.contract.name)
        kind.furnish(job.skeleton, job.contract.name)
        note = counted(len(job.skeleton), "file")
    job.files = dict(job.skeleton)
    kind.add_packages(job.files, job.contract.libraries)
    return "manifest", note


async def manifest(context: Context, job: Job) -> tuple[Literal["review", "regenerate"], str]:
    parts = context.parts
    most, kind = parts.config.build.max_files, parts.project_kind(job.kind)
    schema = object_of(files=list_of(object_of(path=text_of(200), purpose=text_of(1500)), most, 1))
    try:
        reply = await ask_reasoning_model(parts, job, "build_manifest", schema, most=most)
    except ReplyError as error:
        return _nothing_planned(job, "list of files", error)
    problems = []
    for entry in reply["files"]:
        path = storable(entry["path"]).strip().removeprefix("./")
        if problem := refusal(path, kind, [*job.files, *job.manifest]):
            problems.append(f"The path {path!r} was refused: {problem}.")
            report_warning(problems[-1])
        else:
            job.manifest.setdefault(path, " ".join(storable(entry["purpose"]).split()))
    if not job.manifest:
        return _nothing_planned(job, "list of files", " ".join(problems[:3]))
    return "review", counted(len(job.manifest), "file")


async def review(context: Context, job: Job) -> tuple[Literal["generate"], str]:
    """Let the reasoning model trim the manifest. It can add nothing, and cannot leave nothing."""
    parts = context.parts
    schema = object_of(remove=list_of(text_of(200), parts.config.build.max_files))
    try:
        unwanted = (await ask_reasoning_model(parts, job, "build_review", schema))["remove"]
    except ReplyError as error:
        report_warning(f"The list of files was not reviewed. {error}")
        unwanted = []
    kept = {path: purpose for path, purpose in job.manifest.items() if path not in unwanted}
    kept = kept or job.manifest
    dropped = [path for path in job.manifest if path not in kept]
    job.manifest, job.pending = kept, list(kept)
    return "generate", f"dropped {', '.join(dropped)}" if dropped else "kept every file"

"""The steps of `build` before any code is written: provision, policy, scaffold and manifest."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandsmith.core.errors import InputError, ReplyError, ServiceError
from sandsmith.core.events import report_warning
from sandsmith.core.text import counted
from sandsmith.registry.files import safe_name
from sandsmith.workflows.build.access import certificates
from sandsmith.workflows.build.folder import require_empty
from sandsmith.workflows.build.job import Contract, Job
from sandsmith.workflows.build.paths import refusal
from sandsmith.workflows.build.workshop import open_box, workshop
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.runs import storable
from sandsmith.workflows.schemas import list_of, object_of, text_of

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


async def ask_foreman(
    parts: Parts, job: Job, template: str, schema: Mapping[str, Any], **values: Any
) -> Any:
    prompt = parts.prompts.render(template, **briefing(parts, job), **values)
    model = await parts.model("reasoning")
    return await model.extract_json(prompt, schema, max_tokens=parts.config.build.reply_tokens)


def unplanned(job: Job, what: str, cause: object) -> str:
    """End this generation, which has nothing to write."""
    job.record("generate", [f"The model gave no usable {what}. {cause}"])
    job.onward = "regenerate"
    return f"no usable {what}"


async def provision(parts: Parts, job: Job) -> str:
    """Refuse now what would stop the run later. No model is asked."""
    asked, settings = job.request, parts.config.build
    if not asked.spec.strip():
        raise InputError("There is no spec. Say what should be built.")
    job.kind, job.token = asked.kind or settings.kind, secrets.token_hex(4)
    kind = parts.project_kind(job.kind)
    job.folder = asked.project_dir or str(parts.config.path("output_dir") / f"build-{job.token}")
    job.registry = bool(settings.registry_for(job.kind))
    require_empty(Path(job.folder))
    certificates(settings)
    async with open_box(parts, "none") as box:
        health = await kind.check(box)
    if not health.ok:
        raise ServiceError(f"Cannot build a {job.kind} project: {health.detail} {health.fix}")
    addresses = (settings.proxy, settings.registry_for(job.kind))
    if settings.allow_scripts and any("@" in (address or "") for address in addresses):
        report_warning("build.allow_scripts is on, so packages can read the registry credentials.")
    return f"{job.kind}, {health.detail}"


async def policy(parts: Parts, job: Job) -> str:
    try:
        contract = Contract(**await ask_foreman(parts, job, "build_policy", _CONTRACT))
    except ReplyError as error:
        return unplanned(job, "architecture", error)
    name = safe_name(contract.name, "project").replace("_", "-")
    # The skeleton is made once, and bears the name.
    contract.name = job.contract.name if job.contract else name
    paths = (route.split()[0] for route in contract.routes if route.startswith("/"))
    contract.routes = list(dict.fromkeys(path for path in paths if not path.startswith("//")))
    # A package with the project's own name is a stranger's.
    others = (each for each in contract.libraries if safe_name(each, "") != name.replace("-", "_"))
    contract.libraries = list(dict.fromkeys(others))
    job.contract, job.onward = contract, "scaffold"
    found = {"routes": contract.routes, "libraries": contract.libraries}
    lists = (f"{key} {', '.join(values)}" for key, values in found.items() if values)
    return "; ".join([contract.name, *lists])


async def scaffold(parts: Parts, job: Job) -> str:
    assert job.contract
    kind, note = parts.project_kind(job.kind), ""
    if job.skeleton is None:
        job.skeleton = await workshop().scaffold(job, kind, job.contract.name)
        kind.furnish(job.skeleton, job.contract.name)
        note = counted(len(job.skeleton), "file")
    job.files = dict(job.skeleton)
    kind.add_packages(job.files, job.contract.libraries)
    return note


async def manifest(parts: Parts, job: Job) -> str:
    most, kind = parts.config.build.max_files, parts.project_kind(job.kind)
    schema = object_of(files=list_of(object_of(path=text_of(200), purpose=text_of(1500)), most, 1))
    try:
        reply = await ask_foreman(parts, job, "build_manifest", schema, most=most)
    except ReplyError as error:
        return unplanned(job, "list of files", error)
    problems = []
    for entry in reply["files"]:
        path = storable(entry["path"]).strip().removeprefix("./")
        if problem := refusal(path, kind, [*job.files, *job.manifest]):
            problems.append(f"The path {path!r} was refused: {problem}.")
            report_warning(problems[-1])
        else:
            job.manifest.setdefault(path, " ".join(storable(entry["purpose"]).split()))
    if not job.manifest:
        return unplanned(job, "list of files", " ".join(problems[:3]))
    job.onward = "review"
    return counted(len(job.manifest), "file")


async def review(parts: Parts, job: Job) -> str:
    """Let the foreman trim the manifest. It can add nothing, and cannot leave nothing."""
    schema = object_of(remove=list_of(text_of(200), parts.config.build.max_files))
    try:
        unwanted = (await ask_foreman(parts, job, "build_review", schema))["remove"]
    except ReplyError as error:
        report_warning(f"The list of files was not reviewed. {error}")
        unwanted = []
    kept = {path: purpose for path, purpose in job.manifest.items() if path not in unwanted}
    dropped = [path for path in job.manifest if kept and path not in kept]
    job.manifest = kept or job.manifest
    job.pending = list(job.manifest)
    return f"dropped {', '.join(dropped)}" if dropped else "kept every file"

"""Packages an outcome in the shapes that a parent graph's channels take."""

from typing import Any

from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.job import Job


def projected(job: Job, answer: Answer, registry_path: str) -> dict[str, Any]:
    final: dict[str, Any] = {}
    if answer.tool:
        final["result"] = answer.result
    if answer.tool and job.tool and job.tool.status == "active":
        final["promoted_tool"] = {
            "name": answer.tool.name,
            "path": answer.tool.path,
            "registry_path": registry_path,
            "output_path": answer.output_path,
        }
    gap = {
        "component": "tool_registry",
        "extracted_intent": job.reading.outline() if job.reading else job.intent(),
        "reason": "A fresh tool was asked for."
        if job.fresh
        else "No active tool fits this intent.",
    }
    asked = {"user_query": job.question, "data_path": job.data_path}
    paths = [answer.tool and answer.tool.path, *answer.artifacts, answer.output_path]
    return {
        "projected_tool_transcript": [
            {"tool": step.name, "args": asked, "output": step.note} for step in job.log if step.note
        ],
        "projected_artifact_log": [path for path in paths if path],
        "projected_capability_gap": gap if job.spec and not job.reused else None,
        "projected_errors": answer.errors,
        "projected_warnings": answer.warnings,
        "projected_final_artifacts": final,
    }

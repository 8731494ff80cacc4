"""Results and answers as a model should get them: short, and never empty."""

import base64
import json
from pathlib import Path
from typing import NamedTuple

from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.results import Result
from sandsmith.workflows.ask.answer import Answer

MAX_CHARACTERS = 10_000
_SIGNATURES = {"image/png": b"\x89PNG\r\n\x1a\n", "image/jpeg": b"\xff\xd8\xff"}


class Image(NamedTuple):
    mime_type: str
    base64: str


def encodable(text: str) -> str:
    """Replace lone surrogates, which no transport can send."""
    return text.encode(errors="replace").decode()


def shortened(text: str, limit: int) -> str:
    """Keep the two ends of a long text, since an error or a total comes last."""
    if len(text) > limit:
        gap = "\n[... {:,} characters left out ...]\n"
        kept = max(limit - len(gap.format(len(text))), 0)
        head, tail = text[: kept // 2], text[len(text) - (kept - kept // 2) :]
        text = (head + gap.format(len(text) - kept) + tail)[:limit]
    return encodable(text)


def python_description(settings: SandboxConfig) -> str:
    network = "There is no network. " if settings.network == "none" else ""
    if settings.allow_hosts:
        network = f"Only these hosts can be reached: {', '.join(settings.allow_hosts)}. "
    for name, secret in settings.secrets.items():
        network += f"Send os.environ[{name!r}] in a header to log in to {', '.join(secret.hosts)}. "
    return (
        "Run Python in an isolated sandbox. Variables, imports and files last between calls. "
        "Returns what the code prints and the value of a final expression; long output is cut, "
        "so print summaries. Matplotlib figures are captured. "
        f"{network}A call may take {settings.timeout_seconds:g} seconds."
    )


def result_images(result: Result) -> list[Image]:
    """Return the displays that really are images: the code decides what a display claims."""
    images = []
    for bundle in result.displays:
        for mime_type, signature in _SIGNATURES.items():
            try:
                content = base64.b64decode(bundle.get(mime_type, ""))
            except (TypeError, ValueError):
                continue
            if content.startswith(signature):
                images.append(Image(mime_type, base64.b64encode(content).decode()))
                break
    return images


def result_text(result: Result, settings: SandboxConfig, limit: int = MAX_CHARACTERS) -> str:
    shown = [
        str(bundle.get("text/plain", ""))
        for bundle in result.displays
        if bundle.get("text/plain") != result.value
    ]
    parts = [result.stdout, result.stderr, *shown, result.value or ""]
    if error := result.error:
        trace = error.traceback or f"{error.type}: {error.message}"
        parts.append(trace.rstrip().removesuffix("\nKeyboardInterrupt"))
    output = "\n".join(part.rstrip() for part in parts if part.strip())
    figures = len(result_images(result))
    code = result.exit_code if result.exit_code is not None or result.status != "ok" else 0
    status = f"Status: {result.status}" + ("" if code is None else f", exit code {code}")
    notes = {
        f"{figures} figure{'' if figures == 1 else 's'} made": figures,
        "No output": not output and not figures,
        status: not output or result.status != "ok",
        f"Stopped after {settings.timeout_seconds:g} seconds": result.status == "timeout",
        "The sandbox cut the output": result.truncated,
        "The interpreter restarted: variables are gone, files remain": result.state_lost,
    }
    said = ". ".join(note for note, applies in notes.items() if applies)
    return shortened("\n".join(filter(None, [output, said and f"[{said}.]"])), limit)


def answer_images(answer: Answer) -> list[Image]:
    charts = (Path(path).read_bytes() for path in answer.artifacts)
    return [Image("image/png", base64.b64encode(chart).decode()) for chart in charts]


def answer_text(answer: Answer, limit: int = MAX_CHARACTERS) -> str:
    """Return the result with its method and warnings, or else why there is none."""
    warnings = [f"Warning: {warning}" for warning in answer.warnings]
    if answer.status != "answered" or answer.tool is None:
        return shortened("\n".join([f"Status: {answer.status}.", *answer.errors, *warnings]), limit)
    result = json.dumps(answer.result, ensure_ascii=False)
    about = [f"Method: {answer.method}", f"Tool: {answer.tool.name} (trust: {answer.trust})"]
    if len("\n".join([result, *about, *warnings])) > limit:
        about.append(f"This reply is cut. The whole result is in {answer.output_path}")
    ending = shortened("\n".join([*about, *warnings]), limit // 2)
    return f"{shortened(result, limit - len(ending) - 1)}\n{ending}"

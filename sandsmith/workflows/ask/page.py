"""Shows an answer as HTML that needs no other file: a page of its own, or a notebook's cell."""

import base64
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.display import MOST_SHOWN, grids, single_values, spelled


def page(answer: Answer, *, whole: bool) -> str:
    """Return a `whole` page, with every row and the code, or a fragment with the first rows."""
    environment = Environment(
        loader=PackageLoader("sandsmith.workflows.ask", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    result = answer.result or {}
    record = _record(answer) if whole else {}
    charts = (Path(path) for path in answer.artifacts)
    return environment.get_template("page.html.j2").render(
        answer=answer,
        whole=whole,
        most=None if whole else MOST_SHOWN,
        singles={name: spelled(value) for name, value in single_values(result).items()},
        grids=grids(result),
        charts=[base64.b64encode(path.read_bytes()).decode() for path in charts if path.exists()],
        code=record.get("code"),
        files=[Path(path).name for path in record.get("data", "").split(", ") if path],
    )


def _record(answer: Answer) -> dict[str, Any]:
    """Return the run's record, with the code as it ran. The tool's file may have changed since."""
    if answer.output_path:
        with suppress(OSError, ValueError):
            return dict(json.loads(Path(answer.output_path).read_bytes()))
    return {}

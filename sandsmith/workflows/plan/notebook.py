"""A run as a Jupyter notebook, in format 4.5."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sandsmith.workflows.plan.job import Cell, Job
from sandsmith.workflows.plan.validation import split_installs

_MARKUP = re.compile(r"[\\`*_\[\]#$|~@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_FATES = {"done": "", "failed": " (failed)", "pending": " (not done)"}


def notebook(job: Job) -> str:
    cells = [{"id": f"cell-{n}", "metadata": {}, **cell} for n, cell in enumerate(_cells(job))]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    book = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    return json.dumps(book, indent=1, ensure_ascii=False) + "\n"


def _cells(job: Job) -> Iterator[dict[str, Any]]:
    count = 0
    yield _prose("# Task", job.request.task)
    for number, step in job.numbered():
        yield _prose(f"## Step {number}{_FATES[step.status]}", step.description)
        for cell in step.cells:
            if not cell.replay:  # running it would end the kernel, or leave its changes behind
                reason = f"{cell.error.type}: {cell.error.message}" if cell.error else ""
                # A raw cell of no stated type is copied as it is into an exported page.
                raw = {"cell_type": "raw", "metadata": {"raw_mimetype": "text/plain"}}
                yield {**raw, "source": f"{cell.code}\n\n# {reason}"}
                continue
            count += 1
            packages, python = split_installs(cell.code)
            pip = "%pip install " + " ".join(f'"{name}"' for name in packages) if packages else ""
            yield {
                "cell_type": "code",
                "metadata": {"tags": ["raises-exception"]} if cell.error else {},
                "execution_count": count,
                "source": f"{pip}\n{python.strip()}".strip(),
                "outputs": list(_outputs(cell, count)),
            }
    if job.summary:
        yield _prose("## Summary", job.summary)
    if job.unsupported:
        yield _prose("**No step produced these numbers:**", ", ".join(job.unsupported))
    for error in job.errors:
        yield _prose("## Not finished", error)


def _prose(heading: str, text: str) -> dict[str, Any]:
    """Users' and models' words are escaped, so that they load no image and form no link."""
    escaped = _MARKUP.sub(r"\\\g<0>", text).replace("&", "&amp;")
    return {"cell_type": "markdown", "source": f"{heading}\n\n{escaped.replace('<', '&lt;')}"}


def _outputs(cell: Cell, count: int) -> Iterator[dict[str, Any]]:
    for name, text in (("stdout", cell.stdout), ("stderr", cell.stderr)):
        if text:
            yield {"output_type": "stream", "name": name, "text": text}
    for bundle in cell.displays:
        yield {"output_type": "display_data", "data": bundle, "metadata": {}}
    if cell.value is not None and all(cell.value != b.get("text/plain") for b in cell.displays):
        result = {"data": {"text/plain": cell.value}, "metadata": {}, "execution_count": count}
        yield {"output_type": "execute_result", **result}
    if error := cell.error:
        said = {"ename": error.type, "evalue": error.message}
        yield {"output_type": "error", **said, "traceback": error.traceback.splitlines()}

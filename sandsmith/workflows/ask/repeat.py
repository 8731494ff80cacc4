"""Keeps what is known of a question's files, so that asking it again need not read them."""

import os
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import IO

from sandsmith.tables.layout import whole_file
from sandsmith.workflows.ask.copies import copy_of, stamp
from sandsmith.workflows.ask.job import DataFile, Job, Table, fingerprint
from sandsmith.workflows.context import Parts

_CELLS = {"values": True, "unusual": True, "minimum": True, "maximum": True}
_WITHOUT_CELLS = {"cells": True, "profile": {"columns": {"__all__": _CELLS}}}


def note_files(parts: Parts, job: Job) -> None:
    paths = [file.path for file in job.files]
    if job.data and paths == _paths(job) and not job.is_repeat:
        known = {
            "stamps": [stamp(Path(path)) for path in _paths(job)],
            "files": [file.model_dump() for file in job.files],
            "tables": {n: t.model_dump(exclude=_WITHOUT_CELLS) for n, t in job.tables.items()},  # type: ignore[arg-type]
        }
        parts.registry.remember(_key(parts, job), known)


def known_files(parts: Parts, job: Job) -> list[IO[bytes]] | None:
    """If the question was answered from these very bytes, describe them and return their copies.

    The description has no cells, so it serves to run a tool again but not to write one.
    """
    known = parts.registry.choice(_key(parts, job)) if job.data else None
    stamps = [list(stamp(Path(path)) or ()) for path in _paths(job)]
    if not known or known["stamps"] != stamps:
        return None
    files = [DataFile.model_validate(file) for file in known["files"]]
    with ExitStack() as opened:
        copies = []
        for path, file in zip(_paths(job), files, strict=True):
            with whole_file(Path(path), parts.config.data) as whole:
                copy, digest = copy_of(whole)
            copies.append(opened.enter_context(copy))
            if digest != file.digest:
                return None
        opened.pop_all()
    job.files, job.is_repeat = files, True
    job.tables = {name: Table.model_validate(table) for name, table in known["tables"].items()}
    return copies


def _paths(job: Job) -> list[str]:
    texts = (entry if isinstance(entry, str) else next(iter(entry.values())) for entry in job.data)
    return [os.path.abspath(text) for text in texts]


def _key(parts: Parts, job: Job) -> str:
    reading = parts.config.data.model_dump(mode="json")
    return fingerprint("files", job.question.split(), job.data, reading, version("sandsmith"))

"""The project's folder on the host. Only checked paths and text are ever written to it."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sandsmith.core.errors import InputError
from sandsmith.core.events import report_warning
from sandsmith.registry.files import write_atomically
from sandsmith.workflows.build.job import Job
from sandsmith.workflows.build.paths import path_problem
from sandsmith.workflows.saving import check_destination, digest_of, save_beside

LOGS = ".sandsmith-logs"


def require_empty(folder: Path) -> None:
    check_destination(folder, folder=True)
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new or empty folder.")
    if folder.is_symlink() and not folder.exists():
        raise InputError(f"{folder} is a link to nothing. Name a new or empty folder.")


def _claim(job: Job) -> Path:
    """Take the folder, which may have filled since the run began. Return the place for logs."""
    logs = Path(job.folder, LOGS)
    mark = logs / f"run-{job.token}"
    if not mark.exists():
        require_empty(logs.parent)
        try:
            logs.mkdir(parents=True)  # of two runs with one folder, only one can do this
        except OSError as error:
            raise InputError(f"Cannot write to {logs.parent}: {error.strerror}.") from error
        write_atomically(mark, "")
        write_atomically(logs / ".gitignore", "*\n")
        job.written = {}
    job.logs = str(logs)
    return logs


def save_log(job: Job, phase: str, text: str) -> str:
    path = _claim(job) / f"attempt-{len(job.attempts) + 1}-{phase}.log"
    write_atomically(path, f"{text}\n")
    return str(path)


def mirror(job: Job, files: Mapping[str, str]) -> int:
    """Make the folder hold `files`, and return how many changed. A user's edit is set aside."""
    logs, root = _claim(job), Path(job.folder).resolve()
    wanted = {path: hashlib.sha256(text.encode()).hexdigest() for path, text in files.items()}
    gone = [path for path in job.written if path not in files]
    changed = [path for path in files if job.written.get(path) != wanted[path]]
    for path in (*gone, *changed):
        target = root / path
        linked = Path(os.path.realpath(target)) != target
        if problem := path_problem(path) or ("it passes through a link" if linked else None):
            raise InputError(f"Cannot write {path!r} in {root}: {problem}.")
        if digest_of(target) not in (None, job.written.get(path), wanted.get(path)):
            copy = save_beside(logs / "edited" / path, target.read_bytes())
            report_warning(f"{path} was edited during the run. That version is now {copy}.")
        if path in files:
            write_atomically(target, files[path])
        else:
            target.unlink(missing_ok=True)
            with suppress(OSError):  # it stops at the first folder that is not empty
                os.removedirs(target.parent)
    job.written = wanted
    return len(gone) + len(changed)

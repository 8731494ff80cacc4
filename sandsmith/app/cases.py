"""Files of questions: reading them, answering them resumably, and scoring the answers."""

import json
import math
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from sandsmith.app.application import Runtime
from sandsmith.app.graphs import ask
from sandsmith.core.config import Config, PathsConfig
from sandsmith.core.errors import ConfigError, InputError, SandsmithError, ServiceError
from sandsmith.core.figures import is_number
from sandsmith.core.workflows.ask.answer import Answer
from sandsmith.core.workflows.ask.job import fingerprint
from sandsmith.registry.files import safe_name

Record = dict[str, Any]

_FIELDS: dict[str, tuple[Any, str]] = {
    "id": (str | int, "text or a whole number"),
    "data": (str, "a file's name"),
    "question": (str, "text"),
    "expect": (list | dict | None, "a list such as [42], an object, or null"),
}


@dataclass(frozen=True)
class Case:
    id: str | int
    data: Path
    question: str
    expect: Any = None


def read_cases(path: Path) -> list[Case]:
    """Read a JSON Lines file. Every line is checked before any question is asked."""
    cases: dict[str, Case] = {}
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            case = _case(line, path.parent)
            if cases.setdefault(str(case.id), case) is not case:
                raise ValueError(f"the id {case.id!r} is used twice")
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from error
    if not cases:
        raise InputError(f"{path} has no cases.")
    return list(cases.values())


def _case(line: str, folder: Path) -> Case:
    def refuse(constant: str) -> None:
        raise ValueError(f"it holds {constant}")

    form = f"a case is a JSON object on one line, with {', '.join(_FIELDS)}"
    try:
        given = json.loads(line, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{form}, and this is not JSON ({getattr(error, 'msg', error)})") from None
    for key, (kind, in_words) in _FIELDS.items():
        if not isinstance(given, dict) or key not in given:
            raise ValueError(f"{form}, and this has no {key}")
        if not isinstance(given[key], kind):
            raise ValueError(f"{key} must be {in_words}")
    if given["expect"] in ([], {}):
        raise ValueError("expect is empty, so any answer would pass")
    if "\0" in given["data"]:
        raise ValueError("data is not a file's name")
    return Case(given["id"], folder / given["data"], given["question"], given["expect"])


async def answer_all(
    runtime: Runtime, cases: Sequence[Case], out: Path, on_done: Callable[[Case, Record], None]
) -> list[Record]:
    """Answer the cases that `out` lacks, adding a line to it as each ends. Return all records.

    A service that is down stops the run, which can then be resumed. Any other error is one
    case's outcome.
    """
    done, settings = _finished(out), _settings_key(runtime.config)
    if any(record.get("settings") != settings for record in done.values()):
        raise InputError(
            f"{out} holds answers from another model or other settings. "
            "Choose another --out, or start again with --fresh."
        )
    for case in cases:
        if (case.id, case.question) in done:
            continue
        try:
            found = await ask(runtime, case.question, case.data)
        except (ServiceError, ConfigError):
            raise
        except SandsmithError as error:
            found = Answer(status="failed", errors=[str(error)])
        record = {"id": case.id, "question": case.question, **asdict(found), "settings": settings}
        _append(out, record)
        done[case.id, case.question] = record
        on_done(case, record)
    return [done[case.id, case.question] for case in cases]


@contextmanager
def own_registry(
    runtime: Runtime, cases: Path, out: Path | None, fresh: bool
) -> Iterator[tuple[Runtime, Path]]:
    """Give an evaluation a runtime with tools of its own, and the file for its answers.

    Its folder is named after the cases and the settings, so that one model never gains from
    another's tools, and the same command resumes.
    """
    config = runtime.config
    key = fingerprint(
        cases.read_bytes().hex(), str(cases.absolute()), _settings_key(config), str(out)
    )
    folder = config.home / "evals" / f"{safe_name(cases.stem, 'cases')}_{key[:12]}"
    answers = out or folder / "answers.jsonl"
    if fresh:
        _finished(answers)  # refuses a file that is not ours to remove
        answers.unlink()
        shutil.rmtree(folder, ignore_errors=True)
    kept = Config(home=folder)
    own = [
        key for key in PathsConfig.model_fields if key not in ("prompts_dir", "sandbox_workspace")
    ]
    paths = config.paths.model_copy(update={key: kept.path(key) for key in own})
    with closing(Runtime(config.model_copy(update={"paths": paths}))) as trial:
        yield trial, answers


def _settings_key(config: Config) -> str:
    """Return a digest of the settings that bear on answers. Keys and addresses are left out."""
    sections = {"generation", "validation", "policy", "data", "tools"}
    models = [config.llm.models.reasoning, config.llm.models.coding, config.llm.temperature]
    return fingerprint(config.model_dump_json(include=sections), repr(models))


def _finished(out: Path) -> dict[tuple[Any, str], Record]:
    """Return the records of an earlier run, dropping a last line that a kill cut short."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("a+b") as file:
            file.seek(0)
            *lines, rest = file.read().split(b"\n")
            records = [json.loads(line) for line in lines if line.strip()]
            done = {(r["id"], r["question"]): r for r in records if _is_answer(r)}
            if len(done) < len({(r["id"], r["question"]) for r in records}) or not _is_cut(rest):
                raise ValueError(rest)
            file.truncate(file.tell() - len(rest))
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{out} holds something other than answers. Choose another --out."
        ) from error
    return done


def _is_answer(record: Any) -> bool:
    return isinstance(record, dict) and {"status", "result", "usage"} <= record.keys()


def _is_cut(line: bytes) -> bool:
    """Say whether an unfinished line is the start of an answer, and not someone else's text."""
    try:
        return _is_answer(json.loads(line))
    except ValueError:
        return b'{"id":'.startswith(line[:6])


def _append(out: Path, record: Record) -> None:
    try:
        with out.open("a", encoding="ascii") as file:
            file.write(json.dumps(record) + "\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise ConfigError(f"Cannot write {out}: {error.strerror}. Run again to go on.") from error


def verdict(expect: Any, record: Mapping[str, Any]) -> str:
    """Return `right`, `wrong` (answered, but not so) or `unanswered`."""
    if record["status"] != "answered":
        return "right" if expect is None and record["status"] == "declined" else "unanswered"
    result = record["result"]
    if isinstance(expect, dict):
        right = all(key in result and _equal(want, result[key]) for key, want in expect.items())
    else:
        items = list(_keys_and_values(result))
        right = expect is not None and all(any(_like(w, got) for got in items) for w in expect)
    return "right" if right else "wrong"


def score(cases: Sequence[Case], records: Sequence[Record]) -> dict[str, Any]:
    verdicts = [verdict(c.expect, record) for c, record in zip(cases, records, strict=True)]
    used = {
        key: [record["usage"].get(key, 0) for record in records]
        for key in ("model_calls", "input_tokens", "output_tokens", "seconds")
    }
    return {
        "cases": len(cases),
        **{name: verdicts.count(name) for name in ("right", "wrong", "unanswered")},
        **{key: sum(amounts) for key, amounts in used.items()},
        "median_model_calls": median(used["model_calls"]),
        "verdicts": {str(case.id): found for case, found in zip(cases, verdicts, strict=True)},
    }


def _keys_and_values(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _keys_and_values(item)
    else:
        yield value


def _like(wanted: Any, got: Any) -> bool:
    if is_number(wanted) and is_number(got):
        return wanted == got if isinstance(wanted, int) else math.isclose(wanted, got, rel_tol=1e-3)
    return str(wanted).casefold() == str(got).casefold()


def _equal(wanted: Any, got: Any) -> bool:
    if is_number(wanted) and is_number(got):
        return abs(wanted - got) <= 1e-6
    return bool(wanted == got) or str(wanted) == str(got)

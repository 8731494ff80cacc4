"""Evaluations: a registry and answers of their own, and a score."""

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from sandsmith.app.answers_file import AnswersFile, Record, open_answers
from sandsmith.app.application import Runtime
from sandsmith.app.batch import settings_key
from sandsmith.app.cases import Case
from sandsmith.core.comparison import is_number
from sandsmith.core.config.schema import Config, PathsConfig
from sandsmith.core.errors import InputError
from sandsmith.registry.files import safe_name
from sandsmith.workflows.ask.job import fingerprint


@contextmanager
def own_registry(
    runtime: Runtime, cases: Path, out: Path | None, fresh: bool
) -> Iterator[tuple[Runtime, AnswersFile]]:
    """Give an evaluation a runtime with tools of its own, and the file for its answers.

    Its folder is named after the cases and the settings, so that one model never gains from
    another's tools, and the same command resumes.
    """
    config = runtime.config
    settings = settings_key(config)
    key = fingerprint(cases.read_bytes().hex(), str(cases.absolute()), settings, str(out))
    folder = config.home / "evals" / f"{safe_name(cases.stem, 'cases')}_{key[:12]}"
    kept = Config(home=folder)
    own = [
        key for key in PathsConfig.model_fields if key not in ("prompts_dir", "sandbox_workspace")
    ]
    paths = config.paths.model_copy(update={key: kept.path(key) for key in own})
    with open_answers(out or folder / "answers.jsonl") as answers:
        if fresh:
            answers.keep(lambda _: False, setting_aside=False)
            for inner in folder.glob("*/"):
                shutil.rmtree(inner, ignore_errors=True)
        if any(record.get("settings") != settings for record in answers.records):
            raise InputError(
                f"{answers.path} holds answers from another model or other settings. "
                "Choose another --out, or start again with --fresh."
            )
        with closing(Runtime(config.model_copy(update={"paths": paths}))) as trial:
            yield trial, answers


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

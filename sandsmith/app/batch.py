"""Answers many questions at once. `batch` and `eval` both run on this."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from importlib import import_module

from sandsmith.app.answers_file import FORMAT, AnswersFile, Record
from sandsmith.app.application import Runtime
from sandsmith.app.cases import Case
from sandsmith.core.config.schema import AskConfig, Config
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError
from sandsmith.core.events import log, report_warning
from sandsmith.workflows.ask.answer import Answer, answer_fields
from sandsmith.workflows.ask.job import fingerprint
from sandsmith.workflows.steps import usage_of

# One crash fails every case that is under way. A service is down if this many more fail too.
_FURTHER_STRIKES = 2


def settings_key(config: Config) -> str:
    """Return a digest of the settings that bear on answers. Keys and addresses are left out."""
    sections = {"generation", "validation", "policy", "data", "tools"}
    if config.ask != AskConfig():  # so that files from before this section still resume
        sections.add("ask")
    # So that files from before a setting existed still resume.
    unset = {"data": {"max_tables", "view_seconds"} - config.data.model_fields_set}
    models = [config.llm.models.reasoning, config.llm.models.coding, config.llm.temperature]
    return fingerprint(config.model_dump_json(include=sections, exclude=unset), repr(models))


def resume(
    cases: Sequence[Case], answers: AnswersFile, *, retry_failed: bool = False
) -> dict[str, Record]:
    """Drop the records that no longer hold, and return the others by their cases' keys."""
    listed = {case.key: case for case in cases}

    def holds(record: Record) -> bool:
        if (case := listed.get(str(record["id"]))) is None:
            return record["question"] is not None  # a bad line's record goes when the line does
        if case.problem:
            return record.get("errors") == [case.problem]
        same = (record["question"], record.get("data", case.data)) == (case.question, case.data)
        return same and not (retry_failed and record["status"] == "failed")

    if moved := answers.keep(holds):
        report_warning(f"Answers to cases that have changed ({moved}) are in {answers.set_aside}.")
    return {key: record for record in answers.records if (key := str(record["id"])) in listed}


class Batch:
    """Cases on their way to `on_done`, which gets each one's record as soon as it has one.

    Whatever goes wrong with one case is that case's record. An unavailable service or a wrong
    setting is no case's fault: it is raised, and the cases that it hit get no record.
    """

    def __init__(
        self, runtime: Runtime, cases: Sequence[Case], on_done: Callable[[Case, Record], None]
    ) -> None:
        self._runtime = runtime
        self._on_done = on_done
        self._settings = settings_key(runtime.config)
        self._waiting = deque(sorted(cases, key=lambda case: case.problem is None))
        self._interrupted: set[str] = set()
        self._strikes = 0
        self._obstacle: SandsmithError | None = None

    def run(self, jobs: int, model_calls: int | None = None, sandboxes: int | None = None) -> None:
        runtime = self._runtime
        runtime.models.bound.limit, runtime.sandboxes.bound.limit = model_calls, sandboxes
        if self._waiting:
            # Threads that all begin to import pandas can each see it half made.
            import_module("sandsmith.tables.loader.load")
            runtime.loop.call(self._run(min(jobs, len(self._waiting))))

    async def _run(self, jobs: int) -> None:
        workers = [asyncio.create_task(self._work(jobs)) for _ in range(jobs)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        if self._obstacle:
            raise self._obstacle

    async def _work(self, jobs: int) -> None:
        while self._waiting and not isinstance(self._obstacle, ConfigError):
            case = self._waiting.popleft()
            try:
                answer = await self._answer(case)
            except ConfigError as error:  # the cases under way may still finish
                self._obstacle = error
            except ServiceError as error:
                self._strikes += 1
                if self._strikes >= jobs + _FURTHER_STRIKES:
                    raise
                self._postpone(case, error)
            else:
                if answer.status == "answered":
                    self._strikes = 0
                asked = {"id": case.id, "question": case.question, "data": case.data}
                stamp = {"settings": self._settings, "format": FORMAT}
                self._on_done(case, {**asked, **answer_fields(answer), **asked, **stamp})

    def _postpone(self, case: Case, error: ServiceError) -> None:
        """Try a case once more, after the others: it may be what brings the service down."""
        if case.key in self._interrupted:
            self._obstacle = self._obstacle or error
            return
        if not self._interrupted or self._strikes == 1:
            report_warning(f"Case {case.id} will be tried again. {error}")
        self._interrupted.add(case.key)
        self._waiting.append(case)

    async def _answer(self, case: Case) -> Answer:
        problem = case.problem
        try:
            if problem is None:
                return await self._runtime.ask(case.question or "", case.paths)
        except (ServiceError, ConfigError):
            raise
        except SandsmithError as error:
            problem = str(error)
        except Exception as error:
            log.exception("Case %r", case.id)
            problem = f"{type(error).__name__}: {error} (the log has the traceback)"
        return Answer(status="failed", errors=[problem], usage=usage_of([]))

"""Checks the inputs of `ask`, and puts them in the job."""

from pydantic import ValidationError

from sandsmith.core.errors import InputError
from sandsmith.workflows.ask.context import Context
from sandsmith.workflows.ask.job import Earlier, Job
from sandsmith.workflows.ask.sources import as_text
from sandsmith.workflows.safe_text import storable

MAX_QUESTION_LENGTH = 4000
MAX_NOTES_LENGTH = 20_000


def take_inputs(context: Context, job: Job) -> None:
    if not job.question.strip():
        raise InputError("The question is empty. Say what you want to know about the table.")
    if len(job.question) > MAX_QUESTION_LENGTH:
        raise InputError(f"The question is over {MAX_QUESTION_LENGTH} characters. Shorten it.")
    context.data = job.inputs.get("data_path")
    job.data = as_text(context.data)
    job.notes = _notes([*context.parts.config.ask.notes, job.inputs.get("notes", "")])
    if given := job.inputs.get("earlier"):
        try:
            earlier = Earlier.model_validate(given)
        except ValidationError:
            raise InputError('earlier must be a mapping such as {"question": "..."}.') from None
        job.earlier = earlier if earlier.data in (None, job.data) else None


def _notes(texts: list[str]) -> list[str]:
    if not all(isinstance(text, str) for text in texts):
        raise InputError("Give the notes as text, with one on each line.")
    if sum(map(len, texts)) > MAX_NOTES_LENGTH:
        raise InputError(f"The notes are over {MAX_NOTES_LENGTH:,} characters. Shorten them.")
    lines = (storable(line.strip()) for text in texts for line in text.splitlines())
    return list(dict.fromkeys(filter(None, lines)))

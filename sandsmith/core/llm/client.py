"""What every use of a model shares: retries, fallback, structured output and accounting."""

import copy
import json
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import tenacity
from pydantic import BaseModel, ValidationError

from sandsmith.core.concurrency import ConcurrencyLimit
from sandsmith.core.config.llm import LlmConfig, Price
from sandsmith.core.errors import (
    ConfigError,
    ContextOverflowError,
    InputError,
    ReplyError,
    SandsmithError,
    ServiceError,
    TransientError,
)
from sandsmith.core.events import ModelCall, ModelFailed, emit, report_progress, report_warning
from sandsmith.core.llm.code_watch import CodeWatch, Enough
from sandsmith.core.llm.replies import AnswerStream, extract_code, json_values, strip_thinking
from sandsmith.core.llm.token_limits import MaxTokens, TokenLimits, shows_thinking
from sandsmith.core.model import Message, ModelProvider, ModelReply, ModelRequest
from sandsmith.core.results import Health

log = logging.getLogger("sandsmith.model")

M = TypeVar("M", bound=BaseModel)
Prompt = str | Sequence[Message]

_LONGEST_WAIT_SECONDS = 60
_REST_SECONDS = 60
_BACK_OFF = tenacity.wait_exponential(multiplier=0.5, max=8) + tenacity.wait_random(0, 0.25)


@dataclass(eq=False)
class NamedModel:
    """A provider under the name that the user gave it. `bound` limits calls at a time."""

    name: str
    provider: ModelProvider
    price: Price | None = None
    bound: ConcurrencyLimit = field(default_factory=ConcurrencyLimit)
    resting_until: float = 0.0
    thinks: bool = False


class ModelClient:
    """Asks the first of its models that can answer. One that was down is tried last for a minute.

    Every answered request emits a `ModelCall`, whether or not the reply proves usable.
    `max_tokens` is the length of the answer alone: a model that thinks gets room for that too.
    """

    def __init__(
        self,
        models: Sequence[NamedModel],
        *,
        temperature: float = 0.0,
        max_retries: int = 3,
        limits: TokenLimits | None = None,
    ) -> None:
        self.models = tuple(models)
        self._temperature = temperature
        self._max_retries = max_retries
        self._limits = limits or TokenLimits(LlmConfig())

    async def complete(
        self,
        prompt: Prompt,
        *,
        max_tokens: MaxTokens = "usual",
        temperature: float | None = None,
        on_token: Callable[[str], None] | None = None,
    ) -> ModelReply:
        """Return a whole reply, without its thinking.

        Once `on_token` has received text, a failure is raised and not retried, so that it never
        sees two replies joined.

        Raises:
            ReplyError: The reply was cut off, or held only thinking.
        """
        stream = AnswerStream(on_token) if on_token else None
        reply = await self._ask(self._request(prompt, max_tokens, temperature), stream)
        answer = strip_thinking(reply.text)
        if reply.text.strip() and not answer:
            raise ReplyError(f"{reply.model} thought, but gave no answer.")
        if stream:
            stream.finish(answer)
        return replace(reply, text=answer)

    async def write_code(
        self,
        prompt: Prompt,
        *,
        max_tokens: MaxTokens = "usual",
        temperature: float | None = None,
        seed: int | None = None,
    ) -> str:
        """Return the code in a reply, ending the reply early if the model rambles on after it.

        Raises:
            ReplyError: The code was cut off, or began to repeat itself.
        """
        request = self._request(prompt, max_tokens, temperature)
        request = replace(request, on_token=CodeWatch(), seed=seed)
        return extract_code((await self._ask(request)).text)

    async def extract_json(
        self,
        prompt: Prompt,
        schema: Mapping[str, Any],
        *,
        max_tokens: MaxTokens = "usual",
        temperature: float | None = None,
        attempts: int = 2,
    ) -> Any:
        """Return a value that satisfies `schema`. An invalid one is asked for again with the error.

        Raises:
            ReplyError: A reply was cut off, or none of `attempts` replies was valid.
        """
        request = replace(self._request(prompt, max_tokens, temperature), schema=schema)
        return await self._structured(request, _schema_reader(schema), attempts)

    async def extract(
        self,
        prompt: Prompt,
        kind: type[M],
        *,
        max_tokens: MaxTokens = "usual",
        temperature: float | None = None,
        attempts: int = 2,
    ) -> M:
        """Like `extract_json`, for a pydantic class. The model is shown the class's schema."""
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            raise InputError("extract needs a pydantic model class.")

        def read(value: Any) -> M:
            try:
                return kind.model_validate_json(json.dumps(value))
            except ValidationError as error:
                found = [f"{_place(item['loc'])}: {item['msg']}" for item in error.errors()]
                raise ValueError("; ".join(found[:5])) from None

        request = self._request(prompt, max_tokens, temperature)
        request = replace(request, schema=kind.model_json_schema()).showing_schema()
        instance: M = await self._structured(request, read, attempts)
        return instance

    async def prompt_characters(self) -> int:
        """Return how long a whole prompt may be, with room left for the reply.

        It follows the context of the first model that can be reached, or `llm.context_tokens`.
        """
        reported = None
        for model in self._in_order():
            with suppress(ServiceError, ConfigError):  # the request that follows reports these
                reported = await model.provider.find_context_size()
                break
        return self._limits.prompt_characters(reported)

    def only(self, model: NamedModel) -> "ModelClient":
        """Return a client with these settings that asks one of the models, with no fallback."""
        single = copy.copy(self)
        single.models = (model,)
        return single

    async def check(self) -> list[tuple[str, Health]]:
        """Return each model's name and health, in order of fallback."""
        found = []
        for model in self.models:
            try:
                health = await model.provider.check()
            except Exception as error:
                health = Health(ok=False, detail=f"Its check failed with {error!r}.")
            found.append((model.name, health))
        return found

    async def close(self) -> None:
        """Close every provider."""
        models, self.models = self.models, ()
        async with AsyncExitStack() as closing:
            for model in models:
                closing.push_async_callback(model.provider.close)

    def _request(
        self, prompt: Prompt, max_tokens: MaxTokens, temperature: float | None
    ) -> ModelRequest:
        messages = [Message("user", prompt)] if isinstance(prompt, str) else prompt
        if not (
            isinstance(messages, Sequence)
            and messages
            and all(isinstance(message, Message) for message in messages)
        ):
            raise InputError("A prompt is a string, or a list of sandsmith.core.Message.")
        return ModelRequest(
            messages=tuple(messages),
            max_tokens=self._limits.for_answer(max_tokens),
            temperature=self._temperature if temperature is None else temperature,
        )

    async def _structured(
        self, request: ModelRequest, read: Callable[[Any], Any], attempts: int
    ) -> Any:
        if attempts < 1:
            raise InputError("attempts must be at least 1.")
        asked = request
        for _ in range(attempts):
            reply = await self._ask(asked)
            text = strip_thinking(reply.text)
            problems = []
            for value in json_values(text):
                try:
                    return read(value)
                except ValueError as error:
                    problems.append(str(error))
            problem = problems[0] if problems else "it holds no valid JSON"
            again = Message("user", f"That reply cannot be used: {problem}. Correct it.")
            turns = (*request.messages, Message("assistant", text or "(nothing)"), again)
            # A server that let this through may be ignoring the schema, so spell it out.
            asked = replace(request, messages=turns).showing_schema()
        raise ReplyError(f"{reply.model} gave no usable reply in {attempts} tries: {problem}.")

    def _in_order(self) -> list[NamedModel]:
        now = time.monotonic()
        return sorted(self.models, key=lambda model: model.resting_until > now)

    async def _ask(self, request: ModelRequest, stream: AnswerStream | None = None) -> ModelReply:
        if not self.models:
            raise SandsmithError("This model is closed. Open another with open_model.")
        queue = self._in_order()
        failures: list[tuple[str, SandsmithError]] = []
        for model in queue:
            if failures:
                report_warning(f"{failures[-1][1]} Trying {model.name} instead.")
            try:
                reply = await self._with_room_to_think(model, request, stream)
            except (ServiceError, ConfigError, ContextOverflowError) as error:
                if len(queue) == 1 or (stream and stream.started):
                    raise
                if not isinstance(error, ContextOverflowError):
                    model.resting_until = time.monotonic() + _REST_SECONDS
                failures.append((model.name, error))
                continue
            model.resting_until = 0.0
            if reply.stop_reason == "length":
                setting = "llm.thinking_tokens" if model.thinks else "llm.reply_tokens"
                raise ReplyError(
                    f"The reply from {reply.model} was cut off at its length limit. Allow more "
                    f"tokens ({setting}) or a larger context, or use a stronger model."
                )
            return reply
        kinds = (ServiceError, ConfigError, ContextOverflowError)
        kind = next(k for k in kinds if any(isinstance(error, k) for _, error in failures))
        reasons = "".join(f"\n- {name}: {error}" for name, error in failures)
        raise kind(f"No model could answer.{reasons}") from failures[-1][1]

    async def _with_room_to_think(
        self, model: NamedModel, request: ModelRequest, stream: AnswerStream | None
    ) -> ModelReply:
        """A reply that was cut off by the first thinking seen of a model is asked for again."""
        if request.max_tokens is None:
            return await self._with_retries(model, request, stream)
        if not model.thinks:
            reply = await self._with_retries(model, request, stream)
            if not shows_thinking(reply):
                return reply
            model.thinks = True
            if reply.stop_reason == "stop" or (stream and stream.started):
                return reply
        roomy = replace(request, max_tokens=self._limits.with_thinking(request.max_tokens))
        return await self._with_retries(model, roomy, stream)

    async def _with_retries(
        self, model: NamedModel, request: ModelRequest, stream: AnswerStream | None
    ) -> ModelReply:
        def may_pass(error: BaseException) -> bool:
            return (
                isinstance(error, TransientError)
                and (error.retry_after or 0) <= _LONGEST_WAIT_SECONDS
                and not (stream and stream.started)
            )

        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            asked: float | None = getattr(error, "retry_after", None)
            return _BACK_OFF(state) if asked is None else asked

        def announce(state: tenacity.RetryCallState) -> None:
            log.info("%s: %s", model.name, state.outcome and state.outcome.exception())
            report_progress(f"Trying {model.name} again in {state.upcoming_sleep:.1f} s")

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(may_pass),
            stop=tenacity.stop_after_attempt(self._max_retries + 1),
            wait=wait,
            before_sleep=announce,
            reraise=True,
        )
        return await retrying(_once, model, request, stream)


async def _once(
    model: NamedModel, request: ModelRequest, stream: AnswerStream | None
) -> ModelReply:
    prompt = "\n\n".join(f"[{message.role}]\n{message.content}" for message in request.messages)
    log.debug("prompt to %s:\n%s", model.name, prompt)
    if stream:
        stream.restart()
    watch = CodeWatch() if isinstance(request.on_token, CodeWatch) else None  # anew for each try
    async with model.bound.one():
        began = time.monotonic()
        try:
            reply = await model.provider.complete(replace(request, on_token=stream or watch))
        except Enough as enough:
            reply = enough.reply
        except Exception as error:
            emit(ModelFailed(model.name, type(error).__name__, time.monotonic() - began))
            raise
    seconds = time.monotonic() - began
    reply = replace(reply, model=reply.model or model.name)
    read, written = reply.usage.input_tokens, reply.usage.output_tokens
    price = model.price
    cost = (read * price.input + written * price.output) / 1e6 if price else None
    log.debug("reply from %s:\n%s", reply.model, reply.text)
    log.info("%s: %d tokens in, %d out, %.2f s", reply.model, read, written, seconds)
    call = ModelCall(reply.model, prompt, reply.text, read, written, seconds, cost)
    emit(replace(call, requested=model.name, stop_reason=reply.stop_reason))
    return reply


def _schema_reader(schema: Mapping[str, Any]) -> Callable[[Any], Any]:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.exceptions import best_match
    from referencing import Registry

    # Through JSON, so that tuples and other mappings mean what they will mean to the server.
    plain = json.loads(json.dumps(schema, default=dict))
    try:
        Draft202012Validator.check_schema(plain)
    except SchemaError as error:
        raise InputError(f"That is not a valid JSON Schema: {error.message}.") from None
    # With a registry of its own, the validator never fetches a remote $ref.
    validator = Draft202012Validator(plain, registry=Registry())

    def read(value: Any) -> Any:
        if error := best_match(validator.iter_errors(value)):
            raise ValueError(f"{_place(error.absolute_path)}: {error.message[:500]}")
        return value

    return read


def _place(path: Sequence[object]) -> str:
    return f"at {'.'.join(map(str, path))}" if path else "at the top level"

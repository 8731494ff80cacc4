"""Host functions: callables of the host's that a sandbox's code calls by name."""

import asyncio
import builtins
import contextlib
import contextvars
import inspect
import json
import keyword
import queue
import threading
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sandsmith.core.errors import InputError
from sandsmith.core.guest.program import frames, values

_LONGEST_MESSAGE = 4000
_IDLE_THREAD_SECONDS = 2.0


class HostFunction:
    """A callable with a validator for each of its parameters."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise InputError(f"{name!r} cannot be the name of a Python function. Choose another.")
        if not callable(function):
            raise InputError(f"The host function {name} must be callable, and it is not.")
        self.name = name
        self.function = function
        try:
            self.signature = inspect.signature(function, eval_str=True)
            self._adapters = {
                key: TypeAdapter(_hint(parameter))
                for key, parameter in self.signature.parameters.items()
            }
        except (NameError, ValueError, PydanticUserError) as error:
            raise InputError(
                f"The arguments of the host function {name} cannot be validated: "
                f"{str(error).partition('. ')[0]}. Give it type hints that JSON data can satisfy."
            ) from error

    def __call__(self, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        try:
            bound = self.signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        for key, value in bound.arguments.items():
            try:
                bound.arguments[key] = self._adapters[key].validate_python(value)
            except ValidationError as error:
                first = error.errors(include_url=False, include_input=False)[0]
                where = ".".join(map(str, (key, *first["loc"])))
                raise TypeError(f"{self.name}(): argument {where}: {first['msg']}") from None
        return self.function(*bound.args, **bound.kwargs)


def _hint(parameter: inspect.Parameter) -> Any:
    hint: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    if parameter.kind is parameter.VAR_POSITIONAL:
        return tuple[hint, ...]
    return dict[str, hint] if parameter.kind is parameter.VAR_KEYWORD else hint


class HostFunctions:
    """The functions of one sandbox. They can be called only inside its `with` block, a `run`.

    A function is called in a thread of this sandbox's own, so that a slow one holds up no other
    sandbox. What it returns is awaited on the loop if it is awaitable.
    """

    def __init__(self, post: Callable[[int, int, bytes], object]) -> None:
        self._post = post
        self._functions: dict[str, HostFunction] = {}
        self._context: contextvars.Context | None = None
        self._waiting: dict[int, asyncio.Task[None] | None] = {}
        self._loop = asyncio.get_running_loop()
        self._threads: _Threads | None = None

    def add(self, functions: Mapping[str, Callable[..., Any]]) -> bytes:
        """Take on more functions, and return the description of all for the guest."""
        if not isinstance(functions, Mapping):
            raise InputError("functions must be a mapping from names to callables.")
        self._functions |= {name: HostFunction(name, each) for name, each in functions.items()}
        described = {name: inspect.getdoc(each.function) for name, each in self._functions.items()}
        return json.dumps(described).encode()

    def __enter__(self) -> None:
        self._context = contextvars.copy_context()

    def __exit__(self, *exc_info: object) -> None:
        self._context = None
        for number, task in list(self._waiting.items()):
            if task:
                task.cancel()
            self._answer(number, _failure(RuntimeError("The run that made this call has ended.")))

    def call(self, number: int, payload: bytes) -> None:
        """Begin a call from the guest. Each is answered exactly once."""
        if number in self._waiting or len(payload) > values.MAX_BYTES:
            raise frames.FrameError("a call that no guest would make")
        self._waiting[number] = None
        self._threads = self._threads or _Threads()
        if self._context is None:
            problem = "A host function can be called only while a run is in progress."
        elif len(self._waiting) > values.MAX_CALLS or self._threads.busy >= values.MAX_CALLS:
            problem = f"{values.MAX_CALLS} calls to host functions are still running."
        else:
            context = self._context.copy()
            self._threads.submit(lambda: context.run(self._work, number, payload))
            return
        self._answer(number, _failure(RuntimeError(problem)))

    def _work(self, number: int, payload: bytes) -> None:
        try:
            value = self._dispatch(payload)
            outcome = value if inspect.isawaitable(value) else _success(value)
        except BaseException as error:
            outcome = _failure(error)
        with contextlib.suppress(RuntimeError):  # the loop has been closed
            self._loop.call_soon_threadsafe(self._settle, number, outcome)

    def _dispatch(self, payload: bytes) -> Any:
        match values.decode(payload):
            case [str(name), list(arguments), dict(keywords)] if name in self._functions:
                return self._functions[name](arguments, keywords)
        raise NameError("There is no such host function.")

    def _settle(self, number: int, outcome: bytes | Awaitable[Any]) -> None:
        if isinstance(outcome, bytes):
            self._answer(number, outcome)
        elif number in self._waiting:
            self._waiting[number] = asyncio.create_task(self._await(number, outcome))
        elif inspect.iscoroutine(outcome):
            outcome.close()

    async def _await(self, number: int, pending: Awaitable[Any]) -> None:
        try:
            answer = _success(await pending)
        except BaseException as error:  # SystemExit would stop the loop that serves every sandbox
            answer = _failure(error)
        self._answer(number, answer)

    def _answer(self, number: int, payload: bytes) -> None:
        if number in self._waiting:
            del self._waiting[number]
            self._post(frames.RETURN, number, payload)


def _success(value: Any) -> bytes:
    return values.encode({"value": value}, _as_data, "The function's result")


def _as_data(value: Any) -> Any:
    return to_jsonable_python(value, fallback=values.as_data)


def _failure(error: BaseException) -> bytes:
    """Describe an exception by its name, its message and its built-in bases, and no more."""
    bases = [k.__name__ for k in type(error).__mro__ if getattr(builtins, k.__name__, None) is k]
    message = "<the exception could not be printed>"
    with contextlib.suppress(Exception):
        message = str(error.args[0] if type(error) is KeyError and error.args else error)
    fields = {"type": type(error).__name__, "bases": bases, "message": message[:_LONGEST_MESSAGE]}
    return json.dumps({"error": fields}).encode()


class _Threads:
    """Daemon threads, so that a function that never returns does not keep the program alive."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._alive = 0
        self.busy = 0

    def submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            self.busy += 1
            if self.busy > self._alive:
                threading.Thread(target=self._serve, name="sandsmith-function", daemon=True).start()
                self._alive += 1
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=_IDLE_THREAD_SECONDS)
            except queue.Empty:
                with self._lock:
                    if self._alive > self.busy:
                        self._alive -= 1
                        return
            else:
                job()
                with self._lock:
                    self.busy -= 1

"""LangChain tools: a code interpreter, and the registry's active tools."""

import os
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from pydantic import BaseModel, Field, PrivateAttr

from sandsmith.app import Sandsmith
from sandsmith.core.errors import InputError
from sandsmith.integrations import _replies
from sandsmith.integrations._inner_tools import InnerTools, awaiting_here
from sandsmith.integrations._interpreters import IDLE_SECONDS, MAX_SANDBOXES, Interpreters
from sandsmith.integrations._root import Root, read_bounded
from sandsmith.integrations._stored import StoredTool, stored_tools
from sandsmith.integrations._support import runtime_of

__all__ = ["python_tool", "registry_tools"]

_Path = str | os.PathLike[str]
_Reply = tuple[str, dict[str, Any]]
_FEWEST_CHARACTERS = 200


class _Code(BaseModel):
    code: str = Field(description="Python source.")


class _SandsmithTool(BaseTool):
    """Gives the model bounded text, and the program an artifact."""

    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    handle_tool_error: bool = True
    max_characters: int

    def model_post_init(self, context: Any) -> None:
        if self.max_characters < _FEWEST_CHARACTERS:
            raise InputError(f"max_characters must be at least {_FEWEST_CHARACTERS}.")

    @contextmanager
    def _telling_the_model(self) -> Iterator[None]:
        """Turn a wrong argument into a reply. A broken config or service still raises."""
        try:
            yield
        except InputError as error:
            raise ToolException(_replies.shortened(str(error), self.max_characters)) from error


class _PythonTool(_SandsmithTool):
    name: str = "run_python"
    args_schema: ArgsSchema = _Code
    _interpreters: Interpreters = PrivateAttr()

    def close(self, thread_id: object = None) -> None:
        """Close one thread's sandbox, or all. A later call starts afresh."""
        if self._interpreters:
            self._interpreters.runtime.loop.call(self._closing(thread_id))

    async def aclose(self, thread_id: object = None) -> None:
        """The awaitable twin of `close`."""
        if self._interpreters:
            await self._interpreters.runtime.loop.wait(self._closing(thread_id))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def _closing(self, thread_id: object) -> Coroutine[Any, Any, None]:
        return self._interpreters.close(None if thread_id is None else _key(thread_id))

    def _run(self, code: str, config: RunnableConfig) -> _Reply:
        return self._interpreters.runtime.loop.call(self._work(code, config))

    async def _arun(self, code: str, config: RunnableConfig) -> _Reply:
        with awaiting_here():
            return await self._interpreters.runtime.loop.wait(self._work(code, config))

    async def _work(self, code: str, config: RunnableConfig) -> _Reply:
        thread_id = config.get("configurable", {}).get("thread_id")
        with self._telling_the_model():
            result = await self._interpreters.run(_key(thread_id), code)
        text = _replies.result_text(result, self._interpreters.settings, self.max_characters)
        return text, {
            "status": result.status,
            "exit_code": result.exit_code,
            "figures": _blocks(_replies.result_images(result)),
        }


class _RegistryTool(_SandsmithTool):
    _stored: StoredTool = PrivateAttr()

    def _run(self, /, **arguments: Any) -> _Reply:
        return self._stored.runtime.loop.call(self._work(arguments))

    async def _arun(self, /, **arguments: Any) -> _Reply:
        return await self._stored.runtime.loop.wait(self._work(arguments))

    async def _work(self, arguments: Mapping[str, Any]) -> _Reply:
        with self._telling_the_model():
            answer = await self._stored.call(arguments)
        text = _replies.answer_text(answer, self.max_characters)
        if answer.status != "answered":
            raise ToolException(text)
        return text, {**asdict(answer), "figures": _blocks(_replies.answer_images(answer))}


def python_tool(
    mode: str | None = None,
    *,
    app: Sandsmith | None = None,
    files: Iterable[_Path] | Mapping[str, _Path | bytes] = (),
    tools: Iterable[BaseTool | Callable[..., Any]] = (),
    idle_seconds: float = IDLE_SECONDS,
    max_sandboxes: int = MAX_SANDBOXES,
    max_characters: int = _replies.MAX_CHARACTERS,
    **settings: Any,
) -> _PythonTool:
    """Return a `run_python` tool that keeps one sandbox for each `thread_id`.

    Calls that have no `thread_id` share one sandbox. End the sandboxes with `close()`,
    `close(thread_id)`, `aclose` or a `with` block. No code policy applies.

    Args:
        mode: The sandbox backend; by default, the configured one.
        app: Whose configuration to use; by default, that of `sandsmith.open_sandbox`.
        files: Put in each new sandbox: paths, or a mapping from a name to a path or bytes.
        tools: Tools that the code can call as functions. They run in this process, not in the
            sandbox, and the model is shown their signatures.
        idle_seconds: A sandbox that is unused for this long is closed.
        max_sandboxes: At this many, the one that has been idle longest is closed.
        max_characters: The longest reply that the model gets.
        settings: `sandbox` config keys.
    """
    runtime = runtime_of(app)
    chosen = runtime.sandboxes.settings(mode, **settings)
    contents = {
        name: source
        if isinstance(source, bytes)
        else read_bounded(Path(source).expanduser(), runtime.config.data.max_file_mb)
        for name, source in _named(files).items()
    }
    description = _replies.python_description(chosen)
    if contents:
        description += f" The working directory has: {', '.join(map(repr, contents))}."
    inner = InnerTools(tools)
    tool = _PythonTool(description=description + inner.description, max_characters=max_characters)
    tool._interpreters = Interpreters(
        runtime,
        chosen,
        files=contents,
        functions=inner.functions,
        idle_seconds=idle_seconds,
        most=max_sandboxes,
    )
    return tool


def registry_tools(
    data: _Path | None = None,
    *,
    app: Sandsmith | None = None,
    max_characters: int = _replies.MAX_CHARACTERS,
) -> list[BaseTool]:
    """Return each tool that is active now, with its typed parameters. None needs a model.

    Args:
        data: A file, which every call then uses. Or a folder, by default the working
            directory: each tool then takes a `file_path`, which cannot lead out of it.
        app: Whose registry to use; by default, that of `sandsmith.ask`.
        max_characters: The longest reply that the model gets.
    """
    path = Path(data or ".").expanduser().absolute()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    tools: list[BaseTool] = []
    for stored in stored_tools(runtime_of(app), Root(path) if path.is_dir() else path):
        tool = _RegistryTool(
            name=stored.name,
            description=stored.description,
            args_schema=stored.input_schema,
            max_characters=max_characters,
        )
        tool._stored = stored
        tools.append(tool)
    return tools


def _named(files: Iterable[_Path] | Mapping[str, _Path | bytes]) -> Mapping[str, _Path | bytes]:
    if isinstance(files, Mapping):
        return files
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    named = {Path(path).name: path for path in paths}
    if len(named) < len(paths):
        raise InputError("Two of the files have the same name. Give a mapping of names to paths.")
    return named


def _key(thread_id: object) -> str:
    return "" if thread_id is None else f"thread {thread_id}"


def _blocks(images: Iterable[_replies.Image]) -> list[dict[str, str]]:
    return [{"type": "image", **image._asdict()} for image in images]

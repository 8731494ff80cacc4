"""Answers MCP requests, whatever carries them."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from sandsmith.app.application import Runtime
from sandsmith.app.log_file import logging_to
from sandsmith.core.errors import InputError, SandsmithError, did_you_mean
from sandsmith.integrations import _replies
from sandsmith.integrations._interpreters import Interpreters
from sandsmith.integrations._mcp import tools
from sandsmith.integrations._mcp.progress import reporting
from sandsmith.integrations._root import Root, read_bounded
from sandsmith.integrations._stored import StoredTool, stored_tools
from sandsmith.workflows.ask.job import Earlier

SESSION_HEADER = "mcp-session-id"
_WATCH_SECONDS = 2
_SEND_SECONDS = 2
_MOST_LISTENERS = 1024

Context = ServerRequestContext[Any, Any]


class SandsmithServer(Server[Any]):
    """Sandsmith's tools, over the files under one root."""

    def __init__(self, runtime: Runtime, root: Root) -> None:
        self._runtime = runtime
        self._root = root
        self._interpreters = Interpreters(runtime, runtime.sandboxes.settings())
        self._bus = InMemorySubscriptionBus()
        self._listeners: dict[str, ServerSession] = {}
        self._announced = _versions(stored_tools(runtime, root))
        self._announcing = asyncio.Lock()
        super().__init__(
            "sandsmith",
            version=version("sandsmith"),
            instructions=_replies.encodable(
                f"The data folder is {root.folder}. For a question about a table in it, prefer "
                "analyze_data or a tool that it has made to run_python: their code is checked."
            ),
            lifespan=self._watching,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._bus),
        )

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *more: Any, **named: Any
    ) -> InitializationOptions:
        changing = NotificationOptions(tools_changed=True)
        return super().create_initialization_options(changing, *more, **named)

    async def end_session(self, session_id: str) -> None:
        key = _session_key(session_id)
        self._listeners.pop(key, None)
        await self._runtime.loop.wait(self._interpreters.close(key))

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        self._remember(context)
        try:
            stored = await self._stored()
        except SandsmithError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from error
        own = [tools.ANALYZE_DATA, self._python_tool(context)]
        return types.ListToolsResult(tools=[*own, *map(tools.stored, stored)])

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        self._remember(context)
        arguments = params.arguments or {}
        try:
            if params.name == "run_python":
                return await self._run_python(context, arguments)
            if params.name == "analyze_data":
                return await self._analyze(context, arguments)
            return await self._run_stored(context, params.name, arguments)
        except SandsmithError as error:
            return tools.reply(_replies.shortened(str(error), _replies.MAX_CHARACTERS), ok=False)

    async def _analyze(
        self, context: Context, arguments: Mapping[str, Any]
    ) -> types.CallToolResult:
        given = tools.checked(tools.ANALYZE_DATA, arguments)
        data, notes = self._root.files(given["file_path"]), given.get("notes", "")
        earlier = Earlier(question=given["earlier"]) if given.get("earlier") else None
        async with reporting(context.session):
            with logging_to(self._runtime.config):
                asking = self._runtime.ask(given["query"], data, notes=notes, earlier=earlier)
                answer = await self._runtime.loop.wait(asking)
        await self._announce()
        return tools.answer_reply(answer)

    async def _run_stored(
        self, context: Context, name: str, arguments: Mapping[str, Any]
    ) -> types.CallToolResult:
        stored = {tool.name: tool for tool in await self._stored()}
        if name not in stored:
            hint = did_you_mean(name[:200], ["analyze_data", "run_python", *stored])
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {name[:200]!r}. {hint}")
        async with reporting(context.session):
            return tools.answer_reply(await self._runtime.loop.wait(stored[name].call(arguments)))

    async def _run_python(
        self, context: Context, arguments: Mapping[str, Any]
    ) -> types.CallToolResult:
        given = tools.checked(self._python_tool(context), arguments)
        files = await asyncio.to_thread(self._read, given.get("files", ()))
        key, handle = _client_key(context), None
        if key is None:
            handle = given.get("interpreter") or secrets.token_urlsafe(16)
            key = f"handle {handle}"
            if given.get("interpreter") and key not in self._interpreters:
                raise InputError("That interpreter is unknown. Omit it to start a new one.")
        async with reporting(context.session) as say:
            running = self._interpreters.run(key, given["code"], files, lambda _, text: say(text))
            result = await self._runtime.loop.wait(running)
        text = _replies.result_text(result, self._interpreters.settings)
        if handle:
            text += f"\n[To keep these variables, pass interpreter: {handle}]"
        reply = tools.reply(text, _replies.result_images(result), ok=result.status == "ok")
        if handle:
            reply.meta = {"sandsmith/interpreter": handle}
        return reply

    def _read(self, names: list[str]) -> dict[str, bytes]:
        paths = {name.rpartition("/")[2]: self._root.file(name) for name in names}
        if len(paths) < len(set(names)):
            raise InputError("Two of the files have the same base name. Copy them in two calls.")
        megabytes = self._runtime.config.data.max_file_mb
        if sum(path.stat().st_size for path in paths.values()) > megabytes << 20:
            raise InputError(f"The files come to over {megabytes} MB (data.max_file_mb).")
        return {name: read_bounded(path, megabytes) for name, path in paths.items()}

    def _python_tool(self, context: Context) -> types.Tool:
        return tools.run_python(self._interpreters.settings, handles=_client_key(context) is None)

    async def _stored(self) -> list[StoredTool]:
        return await asyncio.to_thread(stored_tools, self._runtime, self._root)

    def _remember(self, context: Context) -> None:
        """Keep a way to reach a client whose protocol has no subscriptions."""
        key = _client_key(context)
        if key and context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._listeners.pop(key, None)
            self._listeners[key] = context.session
            if len(self._listeners) > _MOST_LISTENERS:
                del self._listeners[next(iter(self._listeners))]

    async def _announce(self) -> None:
        """Tell every client if the active tools have changed."""
        async with self._announcing:
            active = _versions(await self._stored())
            if active != self._announced:
                await self._bus.publish(ToolsListChanged())
                with anyio.move_on_after(_SEND_SECONDS):
                    async with anyio.create_task_group() as group:
                        for session in list(self._listeners.values()):
                            group.start_soon(session.send_tool_list_changed)
                self._announced = active

    @asynccontextmanager
    async def _watching(self, _: object) -> AsyncIterator[None]:
        """Notice the tools that other processes promote or retire."""

        async def watch() -> None:
            while True:
                await asyncio.sleep(_WATCH_SECONDS)
                with suppress(SandsmithError):  # the next request reports a broken registry
                    await self._announce()

        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()


def _client_key(context: Context) -> str | None:
    """Say who is calling, or None where the transport cannot tell."""
    if context.request is None:
        return "stdio"
    # The SDK verifies the header only for the protocol versions that have sessions.
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        return None
    session_id = context.request.headers.get(SESSION_HEADER)
    return _session_key(session_id) if session_id else None


def _session_key(session_id: str) -> str:
    return f"session {session_id}"


def _versions(stored: list[StoredTool]) -> set[tuple[str, int]]:
    return {(each.name, each.tool.version) for each in stored}

"""Serves one client over standard input and output."""

import asyncio
import contextvars
import threading
from concurrent.futures import Future

from mcp.server.stdio import stdio_server

from sandsmith.integrations._mcp.server import SandsmithServer


def serve_stdio(server: SandsmithServer) -> None:
    """Serve until the input ends or a signal comes."""
    ended: Future[None] = Future()

    async def serve() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    def work() -> None:
        try:
            ended.set_result(asyncio.run(serve()))
        except BaseException as error:
            ended.set_exception(error)

    # The SDK's read of stdin cannot be cancelled, so the thread that gets signals stays out of it.
    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    ended.result()

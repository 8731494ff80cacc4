"""The official client against `sandsmith mcp` in another process, with a scripted model."""

import asyncio
import base64
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import httpx
import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

import sandsmith
from sandsmith.cli import build
from tests.integrations.lakes import (
    AVERAGE,
    AVERAGE_PLAN,
    LAKES,
    MEAN_DEPTHS,
    MEAN_WIDTHS,
    numbers,
    parameter_for,
)

COMMAND = [sys.executable, "-m", "sandsmith", "mcp"]
SESSIONLESS = "2026-07-28"
TOKEN = "a-token-for-these-tests"
HISTOGRAM_PLAN = {"operation": "histogram", "columns": ["depth"]}
PATIENCE = 60


def prepare(folder, replies=(AVERAGE_PLAN,)):
    (folder / "data").mkdir()
    for path in ("data/lakes.csv", "outside.csv"):
        (folder / path).write_text(LAKES)
    (folder / "data/link.csv").symlink_to("../outside.csv")
    config = {
        "home": str(folder / "home"),
        "audit": {"file": str(folder / "audit.jsonl")},
        "llm": {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": replies}}},
        "sandbox": {"mode": "subprocess", "preload": ["pandas"]},
    }
    (folder / "sandsmith.yaml").write_text(json.dumps(config))


@contextmanager
def serving(folder, *arguments, **variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("SANDSMITH_")}
    with subprocess.Popen(
        [*COMMAND, "--root", "data", *arguments],
        cwd=folder,
        env={**own, **variables},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving"), line + process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    prepare(folder)
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder, "--http", "--port", "0") as (_, url):
        yield url


@asynccontextmanager
async def connected(url, headers=None, **settings):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), **settings) as client,
    ):
        yield client


def announcements():
    """Return a queue of tool announcements, and the message handler that fills it."""
    queue = asyncio.Queue()

    async def handle(message):
        if isinstance(message, types.ToolListChangedNotification):
            queue.put_nowait(message)

    return queue, handle


async def listed(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def python(client, code, **more):
    return (await client.call_tool("run_python", {"code": code, **more})).content[0].text


async def ask_and_call_the_new_tool(client, announcement):
    assert list(await listed(client)) == ["analyze_data", "run_python"]
    steps = []

    async def progress(done, total, message):
        steps.append((done, message))

    arguments = {"query": AVERAGE, "file_path": "lakes.csv"}
    answer = await client.call_tool("analyze_data", arguments, progress_callback=progress)
    assert not answer.is_error, answer.content
    assert numbers(answer.structured_content["result"]) >= MEAN_DEPTHS
    assert "on all 4 rows" in answer.content[0].text
    assert len(steps) > 1
    assert [done for done, _ in steps] == list(range(1, len(steps) + 1))

    await asyncio.wait_for(announcement(), PATIENCE)
    tool = (await listed(client))[answer.structured_content["tool"]["name"]]
    assert "result" in tool.output_schema["properties"]
    arguments = {"file_path": "lakes.csv", parameter_for("depth", tool.input_schema): "width"}
    again = await client.call_tool(tool.name, arguments)
    assert numbers(again.structured_content["result"]) >= MEAN_WIDTHS
    assert again.structured_content["usage"]["model_calls"] == 0
    wrong = await client.call_tool(
        tool.name, {k: v.replace("width", "x") for k, v in arguments.items()}
    )
    assert wrong.is_error
    assert "'x'" in wrong.content[0].text
    escape = await client.call_tool(tool.name, {"file_path": "link.csv"})
    assert escape.is_error
    assert "leads outside" in escape.content[0].text
    return tool.name


@pytest.mark.slow
def test_over_stdio_a_client_asks_sees_the_new_tool_and_calls_it(tmp_path):
    prepare(tmp_path, [AVERAGE_PLAN, HISTOGRAM_PLAN])
    arguments = [*COMMAND[1:], "--config", "../sandsmith.yaml"]
    server = StdioServerParameters(
        command=COMMAND[0], args=arguments, cwd=tmp_path / "data", env=dict(os.environ)
    )

    async def main():
        async with Client(server) as client, client.listen(tools_list_changed=True) as changes:
            await ask_and_call_the_new_tool(client, lambda: anext(changes))
            await python(client, "import os; os.system('echo not JSON'); x = 6")
            assert await python(client, "x * 7") == "42"
            question = {"query": "histogram of depth", "file_path": "lakes.csv"}
            return await client.call_tool("analyze_data", question)

    chart = asyncio.run(main())
    assert not chart.is_error, chart.content
    assert base64.b64decode(chart.content[1].data).startswith(b"\x89PNG")


def test_over_http_every_client_hears_of_tools_that_come_and_go(url, folder):
    async def main():
        (mine, handler), (theirs, their_handler) = announcements(), announcements()
        async with (
            connected(url, message_handler=their_handler) as bystander,
            connected(url, message_handler=handler) as client,
        ):
            assert client.server_capabilities.tools.list_changed
            await listed(bystander)
            name = await ask_and_call_the_new_tool(client, mine.get)
            await asyncio.wait_for(theirs.get(), PATIENCE)
            with sandsmith.Sandsmith(folder / "sandsmith.yaml") as elsewhere:
                registry = elsewhere._runtime.parts.registry
                registry.move(registry.get(name), "retired")
            await asyncio.wait_for(theirs.get(), PATIENCE)
            assert name not in await listed(bystander)
            with pytest.raises(MCPError, match="no tool named"):
                await client.call_tool(name, {"file_path": "lakes.csv"})

    asyncio.run(main())


def test_clients_do_not_share_interpreters(url):
    async def main():
        async with AsyncExitStack() as stack:
            a, b, c, d = [
                await stack.enter_async_context(connected(url, mode=mode))
                for mode in ("auto", "legacy", SESSIONLESS, SESSIONLESS)
            ]
            await python(a, "x = 'a'")
            handle = (await python(c, "x = 'c'")).rstrip("]").split()[-1]
            for other in (b, c, d):
                assert "NameError" in await python(other, "x")
            assert await python(a, "x") == "'a'"
            assert (await python(c, "x", interpreter=handle)).startswith("'c'")
            assert "unknown" in await python(d, "x", interpreter="chosen")

    asyncio.run(main())


def test_an_interpreter_ends_with_its_session(url):
    argv = ["sleep", f"90.{os.getpid()}"]

    def sleepers():
        found = 0
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += path.read_text(errors="replace").split("\0")[:2] == argv
        return found

    async def main():
        async with connected(url) as client:
            await python(client, f"import subprocess; subprocess.Popen({argv})")
            assert sleepers() == 1

    asyncio.run(main())
    assert sleepers() == 0


def test_cancelling_stops_the_code(url):
    code = "import time\nprint('begun', flush=True)\ntime.sleep(100)\nfinished = True"

    async def main():
        begun = asyncio.Event()

        async def progress(done, total, message):
            if message == "begun":
                begun.set()

        async with connected(url) as client:
            call = client.call_tool("run_python", {"code": code}, progress_callback=progress)
            slow = asyncio.create_task(call)
            await asyncio.wait_for(begun.wait(), PATIENCE)
            slow.cancel()
            return await asyncio.wait_for(python(client, "finished"), PATIENCE)

    assert "NameError" in asyncio.run(main())


@pytest.mark.slow
def test_cancelling_a_question_drops_its_model_request(tmp_path):
    prepare(tmp_path)

    async def main():
        asked, dropped = asyncio.Event(), asyncio.Event()

        async def never_answer(reader, writer):
            asked.set()
            await reader.read()
            writer.close()
            dropped.set()

        async with await asyncio.start_server(never_answer, "127.0.0.1", 0) as model:
            address = f"http://127.0.0.1:{model.sockets[0].getsockname()[1]}/v1"
            flags = ["--model", "openai-compatible:m", "--base-url", address]
            with serving(tmp_path, "--http", "--port", "0", *flags) as (_, url):
                async with connected(url, mode=SESSIONLESS) as client:
                    arguments = {"query": AVERAGE, "file_path": "lakes.csv"}
                    call = asyncio.create_task(client.call_tool("analyze_data", arguments))
                    await asyncio.wait_for(asked.wait(), PATIENCE)
                    assert not dropped.is_set()
                    call.cancel()
                    await asyncio.wait_for(dropped.wait(), PATIENCE)

    asyncio.run(main())


def test_files_and_images_cross_the_interpreter(url, folder):
    image = (
        "class A:\n  def _repr_png_(self): return b'\\x89PNG\\r\\n\\x1a\\n'\ndisplay(*[A()] * 9)"
    )

    async def main():
        async with connected(url) as client:
            read = await python(client, "open('lakes.csv').read()", files=["lakes.csv"])
            return read, await client.call_tool("run_python", {"code": image})

    read, shown = asyncio.run(main())
    assert read == repr(LAKES)
    assert [block.type for block in shown.content] == ["text", *["image"] * 8]
    assert "first 8 figures" in shown.content[0].text
    assert "open('lakes.csv').read()" in (folder / "audit.jsonl").read_text()


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("analyze_data", {"query": AVERAGE, "file_path": "../outside.csv"}, "leads outside"),
        ("analyze_data", {"query": AVERAGE, "file_path": "link.csv"}, "leads outside"),
        ("analyze_data", {"query": AVERAGE}, "'file_path' is a required"),
        ("analyze_data", {"query": " ", "file_path": "lakes.csv"}, "question is empty"),
        ("run_python", {"code": "1", "files": ["link.csv"]}, "leads outside"),
        ("run_python", {"code": 1}, "code: 1 is not of type 'string'"),
        ("run_python", {"code": "raise ValueError('\\ud800')"}, "ValueError"),
    ],
)
def test_a_call_that_fails_says_why(url, tool, arguments, said):
    async def main():
        async with connected(url) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(main())
    assert result.is_error
    assert said in result.content[0].text


def status(url, **headers):
    client = {"name": "test", "version": "1"}
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    headers["accept"] = "application/json, text/event-stream"
    reply = httpx.post(url, json=request, headers=headers, timeout=PATIENCE, trust_env=False)
    return reply.status_code


def test_http_is_on_loopback_and_refuses_web_pages(url):
    assert url.startswith("http://127.0.0.1:")
    assert status(url) == status(url, origin=url.removesuffix("/mcp")) == 200
    for origin in ("https://page.invalid", "null", "http://localhost:1"):
        assert status(url, origin=origin) == 403
        assert status(url, origin=origin, **{"mcp-protocol-version": SESSIONLESS}) == 403
    assert status(url, host="rebound.invalid") == 421


@pytest.mark.slow
def test_a_token_is_demanded_and_reaches_no_sandbox(folder):
    bearer = {"authorization": f"Bearer {TOKEN}"}

    async def main(url):
        async with connected(url, bearer) as client:
            return await python(client, "import os; dict(os.environ)")

    with serving(folder, "--http", "--port", "0", SANDSMITH_MCP_TOKEN=TOKEN) as (process, url):
        assert status(url) == status(url, authorization=f"Bearer {TOKEN}x") == 401
        assert status(url, host="proxied.invalid", **bearer) == 200
        assert status(url, origin="https://page.invalid", **bearer) == 403
        variables = asyncio.run(main(url))
        process.terminate()
        assert process.wait(PATIENCE) == 0
        assert TOKEN not in process.stderr.read()
    assert "PATH" in variables
    assert TOKEN not in variables


@pytest.mark.slow
def test_ctrl_c_ends_a_stdio_server_whose_input_is_open(folder):
    with serving(folder) as (process, _):
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["id"] == 1
        process.send_signal(signal.SIGINT)
        assert (process.wait(PATIENCE), process.stderr.read()) == (130, "Interrupted.\n")


@pytest.mark.parametrize(
    ("arguments", "token", "said"),
    [
        (["--http", "--host", "0.0.0.0"], "", "needs a token"),
        (["--http"], "short", "16 or more"),
        (["--http"], "", "Cannot listen"),
        (["--http", "--root", "absent"], "", "not a folder"),
        ([], "", "Add --http"),
    ],
)
def test_a_wrong_start_is_refused(arguments, token, said, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setenv("SANDSMITH_MCP_TOKEN", token)
    # The port is taken, so nothing would be served even if a guard failed.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = CliRunner().invoke(build(), ["mcp", "--port", port, *arguments])
    assert done.exit_code == 2
    assert said in done.stderr


def test_an_empty_variable_does_not_hide_the_token_in_the_env_file(monkeypatch):
    Path(".env").write_text("SANDSMITH_MCP_TOKEN=short")
    test_a_wrong_start_is_refused(["--http"], "", "16 or more", monkeypatch)

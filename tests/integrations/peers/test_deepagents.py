import asyncio
import runpy

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from sandsmith.app import shortcuts
from sandsmith.core import InputError
from sandsmith.integrations.deepagents import SandsmithBackend
from tests.integrations.lakes import REPOSITORY


@pytest.fixture
def backend(isolated):
    with isolated.open_sandbox(output_limit_kb=256) as box:
        yield SandsmithBackend(box)


def test_commands_keep_their_order_status_and_limits(backend):
    done = backend.execute("echo a; echo b >&2; cat; [[ 1 ]] && echo c; exit 3")
    assert (done.output, done.exit_code) == ("a\nb\nc\n", 3)
    assert backend.execute(f"x={'y' * 200_000}; echo ${{#x}}").output == "200000\n"
    assert backend.execute("head -c 300000 /dev/zero").truncated
    late = backend.execute("echo begun; sleep 30", timeout=1)
    assert (late.exit_code, "timed out" in late.output) == (124, True)


def test_files_are_the_sandboxes_own(backend, tmp_path):
    (tmp_path / "host.txt").write_text("secret")
    host, system = backend.download_files([str(tmp_path / "host.txt"), "/usr/bin/env"])
    assert host.error == "file_not_found"
    assert system.content.startswith(b"\x7fELF")
    refused, written = backend.upload_files([("/sandsmith-test", b""), ("/tmp/a", b"")])
    assert (refused.error, written.error) == ("permission_denied", None)


def test_an_async_sandbox_can_be_wrapped_and_a_command_cancelled(isolated):
    async def main():
        async with isolated.open_async_sandbox() as box:
            backend = SandsmithBackend(box)
            slow = asyncio.create_task(backend.aexecute("echo $$ >new; mv new pid; sleep 60"))
            while not (pid := await backend.aexecute("cat pid")).output.strip().isdigit():
                assert not slow.done()
            slow.cancel()
            await asyncio.wait([slow])
            return await backend.aexecute(f"kill -0 {pid.output}")

    assert asyncio.run(main()).exit_code == 1
    with pytest.raises(InputError, match="open sandbox"):
        SandsmithBackend(isolated.open_async_sandbox())


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


def test_the_example_agent_writes_runs_and_saves_a_long_result(isolated, monkeypatch):
    monkeypatch.setattr(shortcuts, "_app", lambda: isolated)
    calls = [
        ("write_file", {"file_path": "/tmp/a.py", "content": "print(6 * 7)"}),
        ("execute", {"command": "python /tmp/a.py"}),
        ("execute", {"command": "seq 50000"}),
        ("execute", {"command": "grep -rh ^25000$ large_tool_results"}),
    ]
    script = [
        AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call{n}"}])
        for n, (name, args) in enumerate(calls)
    ]
    work = runpy.run_path(REPOSITORY / "examples/deep_agent.py")["work"]
    messages = work(Scripted(messages=iter([*script, "Done."])), "Go")
    _, short, long, found = (message.text for message in messages if message.type == "tool")
    assert short.startswith("42\n")
    assert len(long) < 10_000
    assert found.startswith("25000\n")

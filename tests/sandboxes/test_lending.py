"""Files that a local sandbox reads where they are."""

import asyncio
import gzip
import inspect
import io

import pytest

from sandsmith.app.sandbox_handles import BridgedSandbox
from sandsmith.core.errors import InputError
from sandsmith.core.sandbox import Sandbox
from tests.sandboxes.support import options


@pytest.fixture(params=["namespaces", "landlock"])
def in_sandbox(app, request):
    async def work(function):
        async with app.open_async_sandbox(options=options(request.param)) as box:
            await function(box)

    return lambda function: asyncio.run(work(function))


@pytest.fixture
def file(tmp_path):
    (tmp_path / "table").write_bytes(b"a,b\n1,2\n")
    (tmp_path / "table").chmod(0o600)
    with (tmp_path / "table").open("r+b") as opened:
        yield opened


def test_a_file_is_not_copied_and_serves_one_run(in_sandbox, file):
    async def work(box):
        fd = await box.lend(file, "table")
        assert await box.list() == []
        read = f"import os; os.pread({fd}, 99, 0), os.get_inheritable({fd})"
        assert (await box.run(read)).value == r"(b'a,b\n1,2\n', False)"
        assert "Bad file descriptor" in (await box.run(read)).error.message

    in_sandbox(work)


def test_it_is_taken_back_after_a_failed_run_and_before_a_snapshot(in_sandbox, file):
    async def work(box):
        fd = await box.lend(file, "table")
        assert "Bad file" in (await box.run(f"import os; os.write({fd}, b'x')")).error.message
        assert (await box.run(f"os.fstat({fd})")).error.type == "OSError"
        fd = await box.lend(file, "table")
        await box.restore(await box.snapshot())
        assert (await box.run(f"os.fstat({fd})")).error.type == "OSError"

    in_sandbox(work)


def test_a_file_that_took_over_the_number_stays_open(in_sandbox, file):
    async def work(box):
        fd = await box.lend(file, "table")
        opened = await box.run(f"import os; os.close({fd}); own = open('own', 'w'); own.fileno()")
        assert opened.value == str(fd)
        assert (await box.run("own.write('kept'); own.close()")).status == "ok"

    in_sandbox(work)


def test_what_is_only_in_memory_is_copied(in_sandbox):
    async def work(box):
        assert await box.lend(io.BytesIO(b"held"), "table") == "table"
        assert await box.read("table") == b"held"

    in_sandbox(work)


def test_lending_does_not_hide_that_the_variables_were_lost(in_sandbox, file):
    async def work(box):
        pid = (await box.run("import os; x = 1; os.getpid()")).value
        assert (await box.exec(["sh", "-c", f"kill -9 {pid}"])).status == "ok"
        place = await box.lend(file, "table")
        result = await box.run(f"open({place!r}).read(1)")
        assert (result.value, result.state_lost) == ("'a'", True)

    in_sandbox(work)


def test_a_compressed_file_gives_what_the_host_would_read(in_sandbox, tmp_path):
    (tmp_path / "table.gz").write_bytes(gzip.compress(b"held"))

    async def work(box):
        with gzip.open(tmp_path / "table.gz") as file:
            place = await box.lend(file, "table")
        assert (await box.run(f"open({place!r}).read()")).value == "'held'"

    in_sandbox(work)


def test_a_file_of_text_is_refused(in_sandbox, file):
    async def work(box):
        with open(file.name) as text, pytest.raises(InputError, match="binary"):
            await box.lend(text, "table")

    in_sandbox(work)


def test_code_with_no_descriptor_to_spare_keeps_its_variables(in_sandbox, file):
    fill = """
import contextlib, os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
held = []
with contextlib.suppress(OSError):
    for _ in range(64):
        held.append(os.dup(0))
"""

    async def work(box):
        await box.run(fill)
        assert await box.lend(file, "table") == "table"
        result = await box.run("os.close(held[0]); open('table').read(1)")
        assert (result.value, result.state_lost) == ("'a'", False)

    in_sandbox(work)


def test_the_sandbox_that_users_hold_passes_on_every_call():
    members = inspect.getmembers(Sandbox, inspect.iscoroutinefunction)
    assert {name for name, _ in members if not name.startswith("_")} <= set(vars(BridgedSandbox))

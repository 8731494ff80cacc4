"""Files that a local sandbox reads where they are."""

import io

import pytest

from tests.sandboxes.support import options


@pytest.fixture(params=["namespaces", "landlock"])
def in_sandbox(app, request):
    """Run a coroutine function on the backend's own sandbox, as a workflow does."""
    runtime = app._runtime

    async def work(function):
        async with await runtime.open_sandbox(None, {"options": options(request.param)}) as box:
            await function(box)

    return lambda function: runtime.loop.call(work(function))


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

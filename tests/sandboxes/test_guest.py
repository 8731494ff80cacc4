"""Behaviour of the guest beyond the conformance suite."""

import asyncio
import contextlib
import errno
import io
import os
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path

import pytest

from sandsmith.core import SandboxFileError
from sandsmith.core.guest.program.files import Files, Upload
from tests.sandboxes.support import alive, eventually, options

BOTH = pytest.mark.parametrize("isolation", ["namespaces", "landlock"])


@BOTH
def test_a_timeout_spares_other_calls_and_earlier_daemons(app, isolation):
    with app.open_sandbox(options=options(isolation)) as box, ThreadPoolExecutor() as pool:
        daemon = box.exec(["sh", "-c", "setsid sleep 60 >/dev/null 2>&1 & echo $!"]).stdout.strip()
        waiter = pool.submit(box.exec, ["sh", "-c", "until [ -e go ]; do sleep 0.05; done"])
        assert box.run("import os; os.system('sleep 60')", timeout=0.2).status == "timeout"
        assert box.exec(["sleep", "60"], timeout=0.2).status == "timeout"
        box.write("go", b"")
        assert waiter.result().status == "ok"
        assert box.exec(["sh", "-c", f"kill {daemon}"]).status == "ok"


@BOTH
def test_a_timeout_catches_a_process_that_keeps_forking_away(app, isolation):
    hopper = (
        "import os, time\n"
        "end = time.time() + 10\n"
        "if not os.fork():\n"
        "    while time.time() < end and not os.fork():\n"
        "        os.setsid(); open('hops', 'a').write('.')\n"
        "    os._exit(0)\n"
        "time.sleep(60)"
    )
    with app.open_sandbox(options=options(isolation)) as box:
        box.write("hops", b"")
        assert box.run(hopper, timeout=0.5).status == "timeout"
        hops = box.read("hops")
        time.sleep(0.2)
        assert box.read("hops") == hops != b""


def test_a_thread_that_outlasts_a_timeout_costs_the_state(app):
    code = "import threading, time; t = threading.Thread(target=time.sleep, args=[60]); t.start()"
    with app.open_sandbox() as box:
        result = box.run(f"{code}; time.sleep(60)", timeout=0.5)
        assert (result.status, result.state_lost) == ("timeout", True)


def test_state_lost_in_a_cancelled_call_is_reported_by_the_next(app):
    stubborn = "import signal; signal.signal(2, signal.SIG_IGN); print(1)\nwhile True: pass"

    async def scenario():
        async with app.open_async_sandbox() as box:
            printed = []
            call = asyncio.create_task(box.run(stubborn, on_output=lambda *a: printed.append(a)))
            await asyncio.to_thread(eventually, lambda: printed)
            call.cancel()
            await asyncio.wait([call])
            return [(await box.run("1")).state_lost for _ in range(2)]

    assert asyncio.run(scenario()) == [True, False]


def test_a_failing_callback_stops_the_call_and_not_the_sandbox(app):
    with app.open_sandbox() as box:
        with pytest.raises(ZeroDivisionError):
            box.run("x = 5; print(x)\nwhile True: pass", on_output=lambda *_: 1 / 0)
        assert box.run("x").value == "5"


def test_closed_streams_come_back_and_a_forked_copy_answers_nothing(app):
    with app.open_sandbox() as box:
        box.run("import os, sys; sys.stdout.close(); os.close(2); exit()")
        result = box.run("print(1); print(2, file=sys.stderr); os.fork() and os.wait()[1]")
        assert (result.stdout, result.stderr, result.value) == ("1\n", "2\n", "0")
        assert box.run("3").value == "3"


def test_functions_from_the_code_work_in_a_process_pool(app):
    code = "import multiprocessing\ndef f(n): return n * n\nmultiprocessing.Pool(2).map(f, [2, 3])"
    with app.open_sandbox() as box:
        assert box.run(code).value == "[4, 9]"


@BOTH
def test_a_write_that_does_not_fit_keeps_the_old_file(app, isolation):
    with app.open_sandbox(options=options(isolation), disk_limit_mb=2) as box:
        box.write("a", b"old")
        with pytest.raises(SandboxFileError, match="disk_limit_mb") as caught:
            box.write("a", bytes(3 << 20))
        assert caught.value.errno == errno.ENOSPC
        assert (box.read("a"), box.exec(["ls", "-A"]).stdout) == (b"old", "a\n")


def test_import_finds_a_module_written_within_one_tick_of_the_clock(tmp_path, monkeypatch):
    def replace_while_the_clock_stands(*arguments, **keywords):
        os.rename(*arguments, **keywords)
        os.utime(tmp_path, (1, 1))

    os.utime(tmp_path, (1, 1))
    finder = FileFinder(str(tmp_path), (SourceFileLoader, [".py"]))
    assert finder.find_spec("fresh") is None
    monkeypatch.setattr(os, "replace", replace_while_the_clock_stands)
    with contextlib.closing(Upload(Files(str(tmp_path), str(tmp_path)), "fresh.py")) as upload:
        upload.commit()
    assert finder.find_spec("fresh")


def test_memory_is_limited_between_calls_too(app):
    late = "import threading; threading.Timer(0.1, lambda: globals().update(x=b'x' * (128 << 20)))"
    with app.open_sandbox(memory_limit_mb=64) as box:
        pid = box.run(f"{late}.start(); import os; os.getpid()").value
        eventually(lambda: box.exec(["test", "-e", f"/proc/{pid}"]).status == "error")
        assert box.run("1").state_lost


@BOTH
def test_node_runs_under_a_small_memory_limit(app, isolation):
    node = Path(shutil.which("node") or pytest.skip("Node.js is not installed")).resolve()
    settings = options(isolation, read_only_paths=[node.parent])
    script = (
        "new WebAssembly.Memory({initial: 1}); console.log(child_process.execSync('echo hi') + '')"
    )
    with app.open_sandbox(options=settings, memory_limit_mb=128) as box:
        assert box.exec([str(node), "-e", script]).stdout == "hi\n\n"


@BOTH
def test_pip_installs_into_the_sandbox(app, isolation):
    name = "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(name, "w") as wheel:
        wheel.writestr("tiny.py", "ANSWER = 42")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    pytest.importorskip("pip")
    with app.open_sandbox(options=options(isolation)) as box:
        assert box.run("import tiny").status == "error"
        box.write(name, Path(name).read_bytes())
        installed = box.exec(["python", "-m", "pip", "install", "--no-index", name])
        assert installed.status == "ok", installed.stderr
        assert box.run("import tiny; tiny.ANSWER").value == "42"


def test_a_preloaded_sandbox_has_one_blas_thread_and_a_ready_font_list(app):
    plot = (
        "import logging; logging.basicConfig(level='INFO')\n"
        "import matplotlib.pyplot as plt\n"
        "plt.plot([1]); plt.show(); plt.plot([2]); plt.show()"
    )
    with app.open_sandbox(preload=["numpy", "no_such_module"]) as box:
        assert box.run("import os, sys; 'numpy' in sys.modules").value == "True"
        box.run("import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))")
        assert box.run("len(os.listdir('/proc/self/task'))").value == "1"
        listed = "any(n.endswith('.json') for n in os.listdir(os.environ['SANDSMITH_FONT_CACHE']))"
        eventually(lambda: box.run(listed).value == "True", seconds=60)
        result = box.run(plot)
        assert len(result.displays) == 2
        assert "generated new fontManager" not in result.stderr


def test_a_sampled_disk_limit_spares_the_interpreter_unless_it_keeps_writing(app):
    fill = (
        "import threading, time\n"
        "def fill():\n"
        "    for n in range(400):\n"
        "        open(f'{time.time()}', 'wb').write(bytes(1 << 18)); time.sleep(0.02)"
    )
    with app.open_sandbox(options=options("landlock"), disk_limit_mb=1) as box:
        box.run(fill)
        result = box.run("fill()")
        assert (result.status, result.state_lost) == ("killed", False)
        assert "disk_limit_mb" in result.stderr
        time.sleep(0.3)
        result = box.run("import os; [os.remove(f) for f in os.listdir()]; os.getpid()")
        assert (result.status, result.state_lost) == ("ok", False)
        box.run("threading.Timer(0.2, fill).start()")
        eventually(lambda: not alive(int(result.value)))


def test_a_file_is_copied_in_whole_or_not_at_all(app, tmp_path):
    content = os.urandom(5 * 2**19)
    (tmp_path / "source").write_bytes(content)

    class Failing(io.FileIO):
        def read(self, size):
            if self.tell():
                raise OSError(errno.EIO, "the disk failed")
            return super().read(size)[::-1]

    with app.open_sandbox() as box:
        with open("source", "rb") as file:
            box.upload(file, "copy")
        with Failing("source") as file, pytest.raises(OSError, match="the disk failed"):
            box.upload(file, "copy")
        assert box.read("copy") == content
        assert box.exec(["ls", "-A"]).stdout == "copy\n"

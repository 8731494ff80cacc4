"""`sandsmith run`."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sandsmith.cli import build
from sandsmith.core.guest.sandbox import GuestSandbox
from tests.sandboxes.support import alive, descendants, eventually

COMMAND = [sys.executable, "-m", "sandsmith", "run"]


def run(*arguments, stdin=None):
    return CliRunner().invoke(build(), ["run", *arguments], input=stdin)


def test_output_and_value_go_to_the_right_streams():
    done = run("-c", "import sys; print('a', end=''); print('b', file=sys.stderr); 6 * 7")
    assert (done.exit_code, done.stdout, done.stderr) == (0, "a\n42\n", "b\n")


def test_output_that_the_backend_never_streamed_is_printed(monkeypatch):
    whole = GuestSandbox.run
    monkeypatch.setattr(GuestSandbox, "run", lambda box, code, **options: whole(box, code))
    done = run("-c", "import sys; print('a', end=''); print('b', file=sys.stderr); 6 * 7")
    assert (done.stdout, done.stderr) == ("a\n42\n", "b\n")


def test_a_file_runs_with_its_inputs():
    Path("job.py").write_bytes(b"# coding: latin-1\nprint('\xe9', open('in.txt').read())")
    Path("in.txt").write_text("data")
    assert run("job.py", "--file", "in.txt").stdout == "é data\n"
    assert run("-", stdin="print(1)").stdout == "1\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-c", "1 / 0"], 1, "ZeroDivisionError"),
        (["-c", "raise SystemExit(4)"], 1, "exited with: 4"),
        (["-c", "import os; os._exit(5)"], 1, "exit code 5"),
        (["-c", "while True: pass", "--timeout", "0.1"], 1, "Stopped after 0.1 s"),
        ([], 2, "either a FILE or -c"),
        (["absent.py"], 2, "Cannot read absent.py"),
        (["-c", "1", "--timeout", "-1"], 2, "timeout_seconds"),
        (["-c", "1", "--sandbox", "dokcer"], 2, "Did you mean 'docker'"),
        (["-c", "1", "--sandbox", "docker"], 3, "Start Docker"),
    ],
)
def test_failures_have_a_message_and_an_exit_code(arguments, code, message):
    done = run(*arguments)
    assert done.exit_code == code
    assert message in done.stderr


def test_json_is_the_whole_of_stdout():
    result = json.loads(run("--json", "-c", "print('a'); 1").stdout)
    assert (result["status"], result["stdout"], result["value"]) == ("ok", "a\n", "1")


def test_figures_are_saved_beside_earlier_ones():
    Path("figure-1.png").write_bytes(b"earlier")
    run("-c", "class P:\n def _repr_png_(self): return b'new'\nP()", "--out", ".")
    assert [p.read_bytes() for p in sorted(Path().glob("*.png"))] == [b"earlier", b"new"]


def test_a_terminal_obeys_nothing_and_nothing_heavy_is_loaded():
    screen, terminal = pty.openpty()
    code = r"import sys; print('\x1b[2J', 'pandas' in sys.modules)"
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "-c", code]
    done = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True, check=True)
    assert os.read(screen, 100) == b"\\x1b[2J False\r\n"
    os.close(screen)
    os.close(terminal)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "asyncio" in loaded
    assert not loaded & {"pandas", "numpy", "langgraph", "docker"}


def test_ctrl_c_ends_the_run_and_its_processes():
    with subprocess.Popen(
        [*COMMAND, "-c", "import os; os.system('echo started; sleep 60')"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        assert command.stdout.readline() == b"started\n"
        processes = descendants(command.pid)
        command.send_signal(signal.SIGINT)
        assert command.wait(30) == 130
    eventually(lambda: not any(map(alive, processes)))

"""The ways of running one job that `sandboxes.py` compares.

Each is a context manager that gives its timed actions by name. An action returns what the code
printed, so that the driver can check it.
"""

import gc
import json
import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import sandsmith

JOB = """\
import pandas as pd
from scipy import stats
table = pd.read_csv("table.csv")
print(round(stats.f_oneway(*(g for _, g in table.groupby("region")["charges"])).statistic, 6))
"""
TRIVIAL = "x = 1"
FRAME = """\
import numpy as np, pandas as pd
rows = np.arange(1_000_000)
frame = pd.DataFrame({"id": rows, "price": rows * 0.5, "kind": (rows % 7).astype(str)})
"""
CALLS = 100  # to a host function, in one run
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@contextmanager
def ours(table, mode, options):
    with sandsmith.Sandsmith({"home": table.parent / "home"}) as app:

        def job():
            with app.open_sandbox(mode, options=options) as box:
                box.write(table.name, table.read_bytes())
                return box.run(JOB).stdout

        def open_and_close():
            with app.open_sandbox(mode, options=options) as box:
                return box.run("1").stdout

        with app.open_sandbox(mode, options=options, functions={"echo": _echo}) as box:
            yield {
                "job": job,
                "open": open_and_close,
                "trivial": lambda: box.run(TRIVIAL).stdout,
                "calls": lambda: _printed(box.run(f"for n in range({CALLS}): echo(n)")),
            }


@contextmanager
def ours_with_a_snapshot(table, megabytes):
    """A million-row frame in memory, and a file of this size that never changes."""
    with (
        sandsmith.Sandsmith({"home": table.parent / "home"}) as app,
        app.open_sandbox("subprocess") as box,
    ):
        _printed(box.run(f"{FRAME}open('data', 'wb').write(bytes({megabytes} << 20))"))
        saved = box.snapshot()

        def restore():
            box.restore(saved)
            return _printed(box.run(TRIVIAL))

        yield {"restore": restore}


def _echo(number: int) -> int:
    return number


def _printed(result):
    assert result.status == "ok", result
    return result.stdout


@contextmanager
def new_interpreter(table):
    def run(code):
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, cwd=table.parent, env=ONE_THREAD, text=True)

    yield {"job": lambda: run(JOB), "trivial": lambda: run(TRIVIAL)}


@contextmanager
def bare_fork(table, action):
    """The floor for one action: a warm interpreter forks, and waits for the fork to exit."""
    command = [sys.executable, "-u", __file__, action]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=table.parent, env=ONE_THREAD, text=True, **pipes) as server:

        def fork():
            print(file=server.stdin, flush=True)
            return "".join(iter(server.stdout.readline, "done\n"))

        yield {action: fork}


def _serve_forks(action):
    import ctypes

    libc, scope = ctypes.CDLL(None), {}
    with redirect_stdout(None):  # as warm as can be: it has already run this very job
        exec(JOB + FRAME * (action == "restore"), scope)
    gc.freeze()
    for _ in sys.stdin:
        if not (child := os.fork()):
            # Only for the job does it enter new user, mount and network namespaces.
            if action == "job" and libc.unshare(0x1000_0000 | 0x0002_0000 | 0x4000_0000) == 0:
                exec(JOB, {})
            os._exit(0)
        os.waitpid(child, 0)
        print("done")


@contextmanager
def sandlock(table):
    """Each run is a new, confined interpreter."""
    from sandlock import Sandbox

    system = [path for path in ("/usr", "/lib", "/lib64", "/etc", "/dev") if os.path.exists(path)]
    readable = [*system, sys.prefix, sys.base_prefix, str(table.parent)]

    def run(code):
        box = Sandbox(fs_readable=readable, cwd=str(table.parent), env=ONE_THREAD)
        result = box.run([sys.executable, "-c", code], timeout=60)
        assert result.success, result
        return result.stdout.decode()

    yield {"job": lambda: run(JOB), "open": lambda: run("1")}


@contextmanager
def monty():
    """A subset of Python with no packages, so it cannot run the job."""
    from pydantic_monty import Monty

    def run(session, code):
        return session.feed_run(code, external_lookup={"echo": _echo}) or ""

    with Monty() as pool, pool.checkout() as warm:

        def in_fresh_session(code):
            with pool.checkout() as fresh:
                return run(fresh, code)

        yield {
            "open": lambda: in_fresh_session(TRIVIAL),
            "trivial": lambda: run(warm, TRIVIAL),
            # A session may make only 1,000 calls.
            "calls": lambda: in_fresh_session(f"for n in range({CALLS}): echo(n)"),
        }


@contextmanager
def jupyter(table):
    from jupyter_client.manager import start_new_kernel

    @contextmanager
    def kernel():
        manager, client = start_new_kernel(
            cwd=table.parent, env={**os.environ, **ONE_THREAD}, stderr=subprocess.DEVNULL
        )
        try:
            yield client
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)

    def run(client, code):
        texts = []
        client.execute_interactive(
            code, output_hook=lambda m: texts.append(m["content"].get("text", ""))
        )
        return "".join(texts)

    def job():
        with kernel() as fresh:
            return run(fresh, JOB)

    with kernel() as warm:
        yield {"job": job, "trivial": lambda: run(warm, TRIVIAL)}


@contextmanager
def _llm_sandbox(table, **settings):
    """A session that is already open and holds the table: the peer's best case."""
    from llm_sandbox import SandboxSession

    with SandboxSession(lang="python", skip_environment_setup=True, **settings) as session:
        session.copy_to_runtime(str(table), f"/sandbox/{table.name}")
        yield {
            "job": lambda: session.run(JOB).stdout,
            "trivial": lambda: session.run(TRIVIAL).stdout,
        }


def llm_sandbox_bubblewrap(table):
    from llm_sandbox.local.config import DEFAULT_READ_ONLY_PATHS, LocalSandboxConfig

    config = LocalSandboxConfig(
        read_only_paths=(*DEFAULT_READ_ONLY_PATHS, sys.prefix, sys.base_prefix),
        python_executable=sys.executable,
        env=ONE_THREAD,
    )
    return _llm_sandbox(table, backend="bubblewrap", sandbox_config=config)


def llm_sandbox_docker(table):
    """On the image that Sandsmith built, so that both have the same libraries and bytecode."""
    from sandsmith.backends.docker.image import Recipe

    return _llm_sandbox(
        table,
        backend="docker",
        image=Recipe(docker_options().get("base_image"), ()).tag,
        keep_template=True,
        runtime_configs={"environment": ONE_THREAD, "network_mode": "none", "command": "sh"},
    )


def docker_options():
    return json.loads(os.environ.get("SANDSMITH_TEST_DOCKER_OPTIONS", "{}"))


def proportional_megabytes(root):
    """Return the PSS of everything below a process."""
    parents = {}
    for entry in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(entry.parent.name)] = int(entry.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    below = [pid for pid, parent in parents.items() if parent == root]
    for pid in below:
        below += [child for child, parent in parents.items() if parent == pid]
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in below)
    return sum(int(text.split("Pss:")[1].split()[0]) for text in texts) / 1024


if __name__ == "__main__":
    _serve_forks(sys.argv[1])

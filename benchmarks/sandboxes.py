"""Times Sandsmith's sandboxes beside their peers, and judges each target as a ratio.

    pip install 'llm-sandbox[docker]' jupyter_client ipykernel sandlock pydantic-monty
    apt-get install bubblewrap
    python -m compileall -q sandsmith
    python benchmarks/sandboxes.py [subprocess] [calls] [docker] [memory] [commands]

`memory` needs root, to read the supervisors' memory maps. A missed target gives exit status 1.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import sandbox_ways as ways

import sandsmith

ROUNDS = 5
BURST_SECONDS = 0.5
missed = []


def make_table(folder):
    draw = random.Random(0)
    lines = ["age,sex,bmi,children,smoker,region,charges"]
    for _ in range(1338):
        row = (
            draw.randint(18, 64),
            draw.choice(["female", "male"]),
            round(draw.gauss(30, 6), 2),
            draw.randint(0, 5),
            draw.choice(["yes", "no"]),
            draw.choice(["northeast", "northwest", "southeast", "southwest"]),
            round(draw.lognormvariate(9, 0.9), 4),
        )
        lines.append(",".join(map(str, row)))
    (folder / "table.csv").write_text("\n".join(lines) + "\n")
    return folder / "table.csv"


def race(actions, pause=0.2):
    """Return each action's median milliseconds, from back-to-back bursts that take turns.

    A burst's figure is its mean, so work that a pool puts off is still paid for.
    """
    answers = {action() for action in actions.values()}
    assert len(answers) == 1, f"the ways disagree: {answers}"
    means = defaultdict(list)
    for _ in range(ROUNDS):
        for name, action in actions.items():
            time.sleep(pause)
            count, began = 0, time.perf_counter()
            while not count or time.perf_counter() - began < BURST_SECONDS:
                assert action() in answers
                count += 1
            means[name].append((time.perf_counter() - began) / count * 1000)
    return show(means)


def show(samples):
    for name, values in samples.items():
        spread = f"({min(values):.2f} to {max(values):.2f})"
        print(f"  {name:<44}{statistics.median(values):>10.2f} ms  {spread}")
    return {name: statistics.median(values) for name, values in samples.items()}


def judge(what, figure, *, at_least=0.0, at_most=float("inf")):
    met = at_least <= figure <= at_most
    target = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    print(f"  => {what}: {figure:.2f} (target: {target}) {'met' if met else 'MISSED'}")
    if not met:
        missed.append(what)


def pick(opened, action):
    return {name: actions[action] for name, actions in opened.items() if action in actions}


def compare_subprocess(table):
    with ExitStack() as stack:
        contenders = {
            "sandsmith": ways.ours(table, "subprocess", {}),
            "sandsmith, no pool": ways.ours(table, "subprocess", {"pool_size": 0}),
            "sandsmith, Landlock mode": ways.ours(table, "subprocess", {"isolation": "landlock"}),
            "bare fork": ways.bare_fork(table, "job"),
            "sandlock": ways.sandlock(table),
            "new interpreter": ways.new_interpreter(table),
            "Jupyter": ways.jupyter(table),
            "llm-sandbox, bubblewrap": ways.llm_sandbox_bubblewrap(table),
        }
        opened = {name: stack.enter_context(way) for name, way in contenders.items()}
        print("The job, in a fresh sandbox, fork, interpreter or kernel")
        job = race(pick(opened, "job"))
        judge("new interpreter / ours", job["new interpreter"] / job["sandsmith"], at_least=30)
        judge("ours / bare fork", job["sandsmith"] / job["bare fork"], at_most=1.5)


def compare_calls(table):
    with ExitStack() as stack:
        contenders = {
            "sandsmith": ways.ours(table, "subprocess", {}),
            "sandsmith, Landlock mode": ways.ours(table, "subprocess", {"isolation": "landlock"}),
            "sandsmith, no files": ways.ours_with_a_snapshot(table, 0),
            "sandsmith, 500 MB of files": ways.ours_with_a_snapshot(table, 500),
            "bare fork": ways.bare_fork(table, "open"),
            "bare fork, with the frame": ways.bare_fork(table, "restore"),
            "Jupyter": ways.jupyter(table),
            "sandlock": ways.sandlock(table),
            "Monty": ways.monty(),
        }
        opened = {name: stack.enter_context(way) for name, way in contenders.items()}
        print("Open, run one expression and close, back to back")
        cycle = race(pick(opened, "open"))
        judge("ours / bare fork", cycle["sandsmith"] / cycle["bare fork"], at_most=1.3)
        print("A trivial statement, in one that is open")
        trivial = race(pick(opened, "trivial"))
        judge("Jupyter / ours", trivial["Jupyter"] / trivial["sandsmith"], at_least=20)
        print(f"{ways.CALLS} calls to a host function")
        call = race(pick(opened, "calls"))["sandsmith"] / ways.CALLS
        judge("one call / a trivial run", call / trivial["sandsmith"], at_most=1)
        print("Restore and run, with a million-row frame loaded")
        restore = race(pick(opened, "restore"))
        floor = restore.pop("bare fork, with the frame")
        judge("the slower of ours / bare fork", max(restore.values()) / floor, at_most=2)


def compare_docker(table):
    with (
        ways.ours(table, "docker", ways.docker_options()) as ours,
        ways.llm_sandbox_docker(table) as peer,
    ):
        opened = {"sandsmith": ours, "llm-sandbox, Docker": peer}
        print("Docker: the job, in a fresh pooled sandbox and in the peer's open container")
        samples, answers = defaultdict(list), set()
        for _ in range(ROUNDS):
            for name, action in pick(opened, "job").items():
                time.sleep(4)  # for the pool to refill, which must slow neither side
                began = time.perf_counter()
                answers.add(action())
                samples[name].append((time.perf_counter() - began) * 1000)
        assert len(answers) == 1, f"the ways disagree: {answers}"
        job = show(samples)
        judge("llm-sandbox / ours", job["llm-sandbox, Docker"] / job["sandsmith"], at_least=10)
        print("Docker: a trivial statement")
        trivial = race(pick(opened, "trivial"))
        ratio = trivial["llm-sandbox, Docker"] / trivial["sandsmith"]
        judge("llm-sandbox / ours", ratio, at_least=50)
        print("Docker: the job back to back, which drains the pool")
        began = time.perf_counter()
        for _ in range(12):
            ours["job"]()
        show({"sandsmith": [(time.perf_counter() - began) / 12 * 1000]})


def measure_memory(table):
    print("100 idle subprocess sandboxes, each after one statement, with the warm interpreter")
    with sandsmith.Sandsmith({"home": table.parent / "home"}) as app:
        boxes = [app.open_sandbox("subprocess") for _ in range(100)]
        assert all(box.run("6 * 7").value == "42" for box in boxes)
        time.sleep(2)
        judge("MB each (PSS)", ways.proportional_megabytes(os.getpid()) / 100, at_most=10)


def compare_commands(table):
    def command(*argv):
        def run():
            subprocess.run(argv, cwd=table.parent, env={}, stdout=subprocess.DEVNULL, check=True)

        return run

    program = Path(sys.executable).with_name("sandsmith")
    print("Commands")
    took = race(
        {
            "python -c pass": command(sys.executable, "-c", "pass"),
            "--help": command(program, "--help"),
            "run": command(program, "run", "-c", "print(1)"),
        },
        pause=0,
    )
    judge("--help / python", took["--help"] / took["python -c pass"], at_most=15)
    judge("run / python", took["run"] / took["python -c pass"], at_most=30)


PARTS = {
    "subprocess": compare_subprocess,
    "calls": compare_calls,
    "docker": compare_docker,
    "memory": measure_memory,
    "commands": compare_commands,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](make_table(Path(folder)))
    sys.exit(bool(missed))

"""Eight processes promote tools into one registry while they are killed."""

import itertools
import json
import multiprocessing
import re
import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from sandsmith.core.config.schema import Config
from sandsmith.registry import Registry, ToolSpec
from sandsmith.registry.folders import content_of
from sandsmith.registry.tool_file import file_content

WRITERS, KILLS = 8, 200
FORK = multiprocessing.get_context("fork")
_END = "# The end.\n"


def code_of(mark):
    return f"def run(df):\n    return {mark!r}\n" + "# A recipe is about this long.\n" * 200 + _END


def promote(registry, mark, signature):
    """Take a tool through its life as `ask` does, and return it once it is active."""
    spec = ToolSpec(name=signature, description="d", signature=signature, operation="o")
    tool = registry.draft(spec, code_of(mark), "model:none", "q")
    tool = registry.move(registry.move(tool, "staged", trust="checked"), "active")
    registry.record_run(tool, Path(mark))
    return tool


def write(home, ledger, writer):
    """Promote until stopped, noting each success. Every other tool is a version of a shared one."""
    registry = Registry(Config(home=home))
    with ledger.open("ab", buffering=0) as acknowledged:
        for number in itertools.count():
            mark = f"own_{writer}_{number}"
            tool = promote(registry, mark, f"shared_{number % 3}" if number % 2 else mark)
            acknowledged.write(f"{tool.name} {tool.version} {mark}\n".encode())


def lost(home, ledger):
    """Yield the acknowledged tools that are not served, unless a newer one replaced them."""
    registry = Registry(Config(home=home))
    tools = {(tool.name, str(tool.version)): tool for tool in registry.tools()}
    active = Counter(tool.name for tool in tools.values() if tool.status == "active")
    for name, version, mark in map(str.split, ledger.read_text().splitlines()):
        tool = tools.get((name, version))
        kept = tool and tool.code == code_of(mark) and tool.status in ("active", "retired")
        if not (kept and active[name] == 1):
            yield f"{name} v{version}"


def damage(home):
    """Yield whatever is half written. No writer may be running."""
    registry = Registry(Config(home=home))
    for tool in registry.tools():
        if content_of(registry.path(tool)) != file_content(tool):
            yield f"{registry.path(tool)} is not what the index holds"
    for file in home.glob("tools/*/*.py"):
        if not file.read_text().endswith(_END):
            yield f"{file} is cut short"
    try:
        _listed(registry)
    except ValueError:
        yield "the listing is not JSON"
    for index in home.glob("registry/*.sqlite"):
        with closing(sqlite3.connect(index)) as database:
            yield from (row for (row,) in database.execute("PRAGMA integrity_check") if row != "ok")


def strays(home):
    """Yield the files and listed tools that the index does not know of."""
    registry = Registry(Config(home=home))
    known = {registry.path(tool) for tool in registry.tools()}
    yield from (file for file in home.glob("tools/*/*") if file not in known)
    yield from home.glob("registry/*.partial")
    yield from _listed(registry) ^ {(t.name, t.version) for t in registry.tools("active")}


def _listed(registry):
    tools = json.loads(registry.listing.read_text())["tools"] if registry.listing.exists() else []
    return {(tool["name"], tool["version"]) for tool in tools}


def _lock_holders():
    return {int(pid) for pid in re.findall(r"WRITE (\d+) ", Path("/proc/locks").read_text())}


def kills(trial):
    home, ledger, names = trial.folder / "home", trial.folder / "ledger", itertools.count()
    registry, refusals, ends, inside = Registry(Config(home=home)), [], Counter(), 0

    def start():
        process = FORK.Process(target=write, args=(home, ledger, next(names)), daemon=True)
        process.start()
        return process

    def kill(process):
        process.kill()
        process.join()
        ends[process.exitcode] += 1

    ledger.touch()
    writers = [start() for _ in range(WRITERS)]
    try:
        for number in range(trial.scaled(KILLS)):
            # Paced by progress, so that a slow machine still has tools to lose.
            size, deadline = ledger.stat().st_size, time.monotonic() + 120
            while ledger.stat().st_size == size:
                assert time.monotonic() < deadline, "No tool was promoted after the last kill."
                time.sleep(0.01)
            time.sleep(trial.rng.uniform(0, 0.3))
            # Most writers are only waiting for their turn, so every other kill is for the busy one.
            holders = _lock_holders()
            busy = [writer for writer in writers if writer.pid in holders]
            victim = trial.rng.choice(busy if busy and number % 2 else writers)
            inside += victim in busy
            kill(victim)
            try:
                registry.matching("shared_1")
            except Exception as error:
                refusals.append(error)
            writers[writers.index(victim)] = start()
    finally:
        for writer in writers:
            kill(writer)
    acknowledged = len(ledger.read_text().splitlines())
    trial.expect("kills", f"{number + 1}, {inside} of them inside a write", inside > 0)
    trial.expect("tools acknowledged", acknowledged, acknowledged > number)
    trial.expect_none("writers that failed by themselves", (ends - Counter({-9: 10**6})).elements())
    trial.expect_none("refusals to open after a kill", refusals)
    audit(trial, home, ledger)


def audit(trial, home, ledger):
    trial.expect_none("acknowledged tools lost", lost(home, ledger))
    trial.expect_none("half written", damage(home))
    trial.note("stray files and entries before `clean`", len(list(strays(home))))
    Registry(Config(home=home)).remove_drafts(timedelta(seconds=-2))
    # `clean` cannot tell these from files that git brought, so it leaves them.
    spared = {*home.glob("tools/active/*.py"), *home.glob("tools/retired/*.py")}
    trial.expect_none("stray files and entries after `clean`", set(strays(home)) - spared)
    trial.expect_none("lost or damaged after `clean`", [*lost(home, ledger), *damage(home)])

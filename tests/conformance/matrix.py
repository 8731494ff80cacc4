"""Keeps the capability matrix in docs/reference/conformance.md equal to what the suite finds.

A row is compared with a run's results, or with SANDSMITH_TEST_WRITE_DOCS=1 is written from them.
"""

import os
from contextlib import closing
from pathlib import Path

from sandsmith.app.application import Runtime
from sandsmith.conformance_tests.checks import Conditions
from sandsmith.conformance_tests.installed import run_suite, select
from sandsmith.conformance_tests.sandbox import partial_network
from sandsmith.core import Capability
from sandsmith.core.config.loading import load_config

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "conformance.md"
HEADER = (
    "| Backend | Run against | Files | Processes | No network | Network | Memory | CPU "
    "| Process count | Disk | Displays | Orphans | Allowed hosts | Secrets | Ports |"
)
# The last columns stand for one check each, and for no capability.
SINGLE_CHECKS = [check.name for check in partial_network.check]
CELLS = {"passed": "yes", "unsupported": "no", "unverified": "declared"}
# Its control needs a core that nothing else is using.
NEEDS_A_QUIET_MACHINE = "processor_time_is_limited"


def run_and_compare(label, name, settings=None, *, stand_in=False, unverifiable=()):
    """Run the whole suite on an installed backend, under these `sandbox` settings."""
    config = load_config(overrides={"sandbox": {"mode": name, **(settings or {})}})
    with closing(Runtime(config)) as runtime:
        conditions = Conditions(stand_in=stand_in)
        report = run_suite(runtime, "sandbox", name, select("sandbox", ()), conditions)
    compare(label, report.as_json(), unverifiable)


def compare(label, report, unverifiable=()):
    """Hold the output of `sandsmith conformance sandbox NAME --json` against its row."""
    allowed = {NEEDS_A_QUIET_MACHINE, *unverifiable}
    problems = [
        f"{check['name']}: {check['detail']}"
        for check in report["checks"]
        if check["status"] == "failed"
        or (
            check["status"] == "unverified"
            and not report["stand_in"]
            and check["name"] not in allowed
        )
    ]
    assert not problems, "\n\n".join(problems)

    cells = {need: CELLS[report["capabilities"][need]] for need in Capability}
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    cells |= {name: CELLS[statuses[name]] for name in SINGLE_CHECKS}
    start = f"| {label} | {'a stand-in only' if report['stand_in'] else 'the real thing'} |"

    def row(cells):
        return f"{start} {' | '.join(cells.values())} |"

    lines = PAGE.read_text().split("\n")
    first = lines.index(HEADER) + 2
    last = lines.index("", first)
    rows = {line.split(" | ")[0]: line for line in lines[first:last]}
    if os.environ.get("SANDSMITH_TEST_WRITE_DOCS"):
        rows[f"| {label}"] = row(cells)
        PAGE.write_text("\n".join([*lines[:first], *rows.values(), *lines[last:]]))
    accepted = [row(cells)]
    if cells[Capability.CPU_LIMIT] == "declared" and not report["stand_in"]:
        accepted.append(row({**cells, Capability.CPU_LIMIT: "yes"}))
    assert rows.get(f"| {label}") in accepted, "set SANDSMITH_TEST_WRITE_DOCS=1 to write the row"

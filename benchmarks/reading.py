"""Measures the table reader.

    python benchmarks/reading.py speed [ROWS ...]     time and memory beside pandas.read_csv
    python benchmarks/reading.py files EXPECTED.jsonl  shapes of awkward files

Each line of EXPECTED.jsonl has `file` (relative to it), `rows` and `columns`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.tables import profile, sniff

# Each reading is the first in a new process, as in a sandbox. Imports are not timed.
TIMED = """
import re, sys, time
import pandas as pd
from sandsmith.tables.loader.load import load_table
from sandsmith.tables.sniffer.sniff import sniff_table
path = sys.argv[1]
layout = sniff_table(path) if {needs_layout} else None
start = time.perf_counter()
{call}
seconds = time.perf_counter() - start
print(seconds, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000)
"""
CALLS = {
    "pandas.read_csv": "pd.read_csv(path)",
    "pandas.read_csv, parsing dates": "pd.read_csv(path, parse_dates=['day'])",
    "sniff": "sniff_table(path)",
    "load_table": "load_table(path, layout)",
    "load_table, two columns": "load_table(path, layout, ['region', 'amount'])",
}


def write_orders(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    for start in range(0, rows, 500_000):
        count = min(500_000, rows - start)
        orders = {
            "id": np.arange(start, start + count),
            "day": (np.datetime64("2020-01-01") + random.integers(0, 1500, count)).astype(str),
            "region": random.choice(["north", "south", "east", "west"], count),
            "amount": random.normal(100, 30, count).round(2),
            "units": random.integers(0, 50, count),
            "customer": np.char.add("c", random.integers(0, 500_000, count).astype(str)),
        }
        with path.open("ab") as file:
            file.write(b"" if start else ",".join(orders).encode() + b"\n")
            write_csv(
                pa.table(orders), file, WriteOptions(include_header=False, quoting_style="none")
            )


def measure(call: str, path: Path) -> list[float]:
    code = TIMED.format(call=call, needs_layout="layout" in call)
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, check=True)
    return [float(figure) for figure in done.stdout.split()]


def speed(sizes: list[int], repeats: int) -> None:
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "orders.csv")
            write_orders(path, rows)
            print(f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB, pandas {pd.__version__}")
            rounds = [[measure(call, path) for call in CALLS.values()] for _ in range(repeats)]
        medians = [
            [statistics.median(figures) for figures in zip(*runs, strict=True)]
            for runs in zip(*rounds, strict=True)
        ]
        for name, (seconds, peak) in zip(CALLS, medians, strict=True):
            print(f"  {name:<32}{seconds:7.3f} s {seconds / medians[0][0]:5.2f}x {peak:6.0f} MB")


def files(listing: Path) -> None:
    counts = {"right": 0, "refused": 0, "misread": 0}
    for case in map(json.loads, listing.read_text(encoding="utf-8").splitlines()):
        path = listing.parent / case["file"]
        try:
            found = profile(path, sniff(path, DataConfig()))
        except InputError as error:
            verdict, detail = "refused", str(error)
        else:
            shape = found.rows, len(found.columns)
            verdict = "right" if shape == (case["rows"], case["columns"]) else "misread"
            detail = f"{case['file']}: {shape}, with warnings {found.warnings}"
        counts[verdict] += 1
        if verdict != "right":
            print(f"{verdict}: {detail}")
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the table reader.")
    commands = parser.add_subparsers(dest="command", required=True)
    timing = commands.add_parser("speed")
    timing.add_argument("rows", type=int, nargs="*", default=[1_000_000, 10_000_000])
    timing.add_argument("--repeats", type=int, default=5)
    commands.add_parser("files").add_argument("expected", type=Path)
    arguments = parser.parse_args()
    if arguments.command == "speed":
        speed(arguments.rows, arguments.repeats)
    else:
        files(arguments.expected)

"""Times a repeated question and `sandsmith tools run` beside a plain pandas script.

    python benchmarks/tool_run.py [ROWS ...]

Each is a whole command. Memory is the peak of the process tree's summed PSS, sampled in a
separate run.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from reading import write_orders

PLAN = {"operation": "aggregate", "metrics": ["mean of amount"], "group_by": ["region"]}
SCRIPT = """
import sys
import pandas as pd
print(pd.read_csv(sys.argv[1]).groupby("region").amount.mean().to_json())
"""
SMALL_ROWS = 1000
SANDSMITH = [sys.executable, "-m", "sandsmith"]


def tree_megabytes(pid: str) -> float:
    total = 0.0
    with suppress(OSError, IndexError):
        total = (
            int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1000
        )
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(tree_megabytes, listing.read_text().split()))
    return total


def peak_megabytes(command: list[str]) -> float:
    peak = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, tree_megabytes(str(process.pid)))
            time.sleep(0.02)
    return peak


def timed(command: list[str]) -> tuple[float, dict]:
    began = time.perf_counter()
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - began, json.loads(printed)


def compare(label: str, arguments: list[str], file: str, repeats: int) -> None:
    commands = {"pandas script": [sys.executable, "-c", SCRIPT, file], label: SANDSMITH + arguments}
    rounds = [[timed(command) for command in commands.values()] for _ in range(repeats)]
    plain, ours = (result for _, result in rounds[0])
    means = {group["region"]: group["mean_amount"] for group in ours["result"]["groups"]}
    if any(abs(means[region] - mean) > 1e-6 for region, mean in plain.items()):
        sys.exit("The two disagree.")
    medians = [statistics.median(s for s, _ in runs) for runs in zip(*rounds, strict=True)]
    for (name, command), seconds in zip(commands.items(), medians, strict=True):
        peak = peak_megabytes(command)
        print(f"  {name:<18}{seconds:6.2f} s {seconds / medians[0]:5.2f}x {peak:6.0f} MB")


def main(sizes: list[int], repeats: int) -> None:
    os.environ |= {
        "SANDSMITH_DATA__MAX_ROWS": str(max(SMALL_ROWS, *sizes)),
        "SANDSMITH_DATA__MAX_FILE_MB": "4000",
    }
    write_orders(Path("small.csv"), SMALL_ROWS)
    Path("plan.json").write_text(json.dumps([PLAN]))
    asking = ["ask", "Mean amount by region", "small.csv", "--model", "scripted:plan.json"]
    name = timed([*SANDSMITH, *asking, "--json", "-q"])[1]["tool"]["name"]
    print(f"{SMALL_ROWS:,} rows")
    compare("repeated question", [*asking, "--json", "-q"], "small.csv", repeats)
    for rows in sizes:
        Path("big.csv").unlink(missing_ok=True)
        write_orders(Path("big.csv"), rows)
        print(f"{rows:,} rows, {Path('big.csv').stat().st_size / 1e6:.0f} MB")
        compare("tools run", ["tools", "run", name, "big.csv", "--json", "-q"], "big.csv", repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=7)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(given.rows, given.repeats)

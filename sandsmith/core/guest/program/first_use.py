"""Exercises the preloaded libraries on made-up data, before any fork.

Their first use imports more modules and fills caches. Done here, that is paid for once and
shared, where otherwise every sandbox would repeat it.
"""

from __future__ import annotations

import contextlib
import io
import sys
from typing import Any

_TABLE = "group,count,size,day\n" + "".join(
    f"g{n % 3},{n},{n * n / 7},2000-01-{n + 1:02}\n" for n in range(12)
)


def exercise_libraries() -> None:
    with contextlib.suppress(Exception):  # it is only a saving
        if pandas := sys.modules.get("pandas"):
            _tables(pandas)
        if stats := sys.modules.get("scipy.stats"):
            _statistics(stats)


def _tables(pandas: Any) -> None:
    table = pandas.read_csv(io.BytesIO(_TABLE.encode()))
    pandas.to_datetime(table["day"])
    groups = table[table["count"] > 1].dropna().groupby("group")["size"]
    list(groups)
    summary = groups.agg(["mean", "count"]).sort_values("mean").reset_index()
    summary.to_dict("records")
    repr(table.describe())


def _statistics(stats: Any) -> None:
    first, second = [1.0, 2.0, 4.0], [2.0, 5.0, 6.0]
    for test in (stats.f_oneway, stats.ttest_ind, stats.pearsonr):
        test(first, second)

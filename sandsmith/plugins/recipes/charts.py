"""Charts. Each leaves a figure open for the caller to save, and returns the figures behind it."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sandsmith.plugins.recipes.totals import leading, measure

MAX_SERIES = 20
MAX_BARS = 100


def new_axes(df: pd.DataFrame, x_label: str, y_label: str, series: int = 1) -> Any:
    if df.empty:
        raise ValueError("No rows are left to draw.")
    plt.rcParams["text.parse_math"] = False  # a label is text, whatever dollar signs it holds
    axes = plt.subplots(figsize=(8, 5))[1]
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_prop_cycle(color=colours(series))
    return axes


def colours(series: int) -> list[Any]:
    palette = plt.get_cmap("tab10" if series <= 10 else "tab20")
    return [palette(number) for number in range(palette.N)]


def series_of(df: pd.DataFrame, group_by: list[str] | None) -> dict[str, pd.DataFrame]:
    if not group_by:
        return {"": df}
    parts = {", ".join(map(str, labels)): part for labels, part in df.groupby(group_by)}
    if len(parts) > MAX_SERIES:
        raise ValueError(f"A chart can show {MAX_SERIES} groups, and there are {len(parts)}.")
    return parts


def draw_measures(
    df: pd.DataFrame, kind: str, metrics: list[tuple[Any, ...]], group_by: list[str], **ranking: Any
) -> dict[str, Any]:
    table = pd.DataFrame(measure(df, metrics, group_by))
    names = list(table.columns[len(group_by) :])
    table = leading(table, names[0], within=[], **ranking)
    if kind == "bar" and len(table) > MAX_BARS:
        raise ValueError(f"That would be {len(table)} bars. Ask for the top {MAX_BARS} or fewer.")
    drawn: Any = table.set_index(group_by)[names].astype(float)
    if len(group_by) > 1:
        drawn = drawn[names[0]].unstack() if len(names) == 1 else drawn.unstack()
    y_label = ", ".join(" of ".join(metric[:2]) for metric in metrics)
    axes = new_axes(table, group_by[0], y_label)
    series = drawn.shape[1]
    # A value between two gaps has no line to show it.
    dots = {"marker": "."} if kind == "line" and len(drawn) <= MAX_BARS else {}
    drawn.plot(
        kind=kind, ax=axes, legend=series > 1, xlabel=group_by[0], color=colours(series), **dots
    )
    return {"groups": table.to_dict("records")}


def bar_chart(
    df: pd.DataFrame,
    metrics: list[tuple[Any, ...]],
    group_by: list[str],
    sort: str | None = None,
    limit: int | None = None,
) -> dict[str, Any]:
    return draw_measures(df, "bar", metrics, group_by, sort=sort, limit=limit)


def line_chart(
    df: pd.DataFrame, metrics: list[tuple[Any, ...]], group_by: list[str]
) -> dict[str, Any]:
    return draw_measures(df, "line", metrics, group_by, sort=None, limit=None)


def scatter_plot(
    df: pd.DataFrame, y: str, x: str, group_by: list[str] | None = None
) -> dict[str, Any]:
    parts = series_of(df, group_by)
    axes = new_axes(df, x, y, len(parts))
    for label, part in parts.items():
        axes.scatter(part[x].astype(float), part[y].astype(float), s=14, alpha=0.6, label=label)
    if group_by:
        axes.legend(title=", ".join(group_by))
    return {"points": len(df)}


def box_plot(df: pd.DataFrame, column: str, group_by: list[str] | None = None) -> dict[str, Any]:
    axes = new_axes(df, ", ".join(group_by or []), column)
    parts = series_of(df, group_by)
    boxes = {label or column: part[column].to_numpy(float) for label, part in parts.items()}
    axes.boxplot(list(boxes.values()), tick_labels=list(boxes))
    names = ("min", "p25", "median", "p75", "max")
    return {
        "boxes": [
            {"box": label, **dict(zip(names, np.percentile(v, [0, 25, 50, 75, 100]), strict=True))}
            for label, v in boxes.items()
        ]
    }


def histogram(
    df: pd.DataFrame, column: str, group_by: list[str] | None = None, bins: int = 20
) -> dict[str, Any]:
    if not 1 <= bins <= 1000:
        raise ValueError("A histogram can have 1 to 1,000 bins.")
    parts = series_of(df, group_by)
    axes = new_axes(df, column, "count", len(parts))
    counts, edges = np.histogram(df[column].to_numpy(float), int(bins))
    # Filled bars would hide each other.
    style = {"histtype": "step", "linewidth": 1.5} if group_by else {}
    for label, part in parts.items():
        axes.hist(part[column].to_numpy(float), edges, label=label, **style)
    if group_by:
        axes.legend(title=", ".join(group_by))
    spans = zip(edges, edges[1:], counts, strict=False)
    return {"bins": [{"from": low, "to": high, "count": count} for low, high, count in spans]}

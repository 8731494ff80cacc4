"""Describes a figure in words, for a model that cannot see it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import Any

_MOST_PLOTS = 12
_MOST_NAMES = 12
_LONGEST = 200
_NOTE = "_sandsmith_kind"
_NOTED = {"hist": "histogram", "bxp": "box", "violin": "violin", "errorbar": "error bar"}
# By the class of what matplotlib drew.
_KINDS = {
    "Wedge": "pie",
    "StepPatch": "step",
    "PathCollection": "scatter",
    "QuadMesh": "heatmap",
    "AxesImage": "image",
    "QuadContourSet": "contour",
    "Quiver": "arrow",
    "PolyCollection": "area",
    "Poly3DCollection": "surface",
}


def of_matplotlib(figure: Any) -> str:
    plots = [axes for axes in figure.axes if axes.has_data() and axes.get_label() != "<colorbar>"]
    lines = [_line("Figure", title=getattr(figure, "get_suptitle", str)())]
    for axes in plots[:_MOST_PLOTS]:
        legend = axes.get_legend()
        lines.append(
            _line(
                f"{_names(_kinds(axes), ' and ') or 'other'} plot",
                title=_names(axes.get_title(place) for place in ("left", "center", "right")),
                x=axes.get_xlabel(),
                y=axes.get_ylabel(),
                legend=_names(text.get_text() for text in legend.get_texts()) if legend else "",
            )
        )
    if len(plots) > _MOST_PLOTS:
        lines.append(f"and {len(plots) - _MOST_PLOTS} more plots")
    return "\n  ".join(lines)


def of_plotly(figure: Any) -> str:
    def kind(trace: Any) -> str:
        joined = "lines" in (getattr(trace, "mode", None) or "")
        return "line" if joined else str(trace.type)

    layout = figure.layout
    return "Figure\n  " + _line(
        f"{_names(map(kind, figure.data), ' and ') or 'empty'} plot",
        title=layout.title.text,
        x=layout.xaxis.title.text,
        y=layout.yaxis.title.text,
        legend=_names(trace.name for trace in figure.data),
    )


def note_kinds(module: Any) -> None:
    """Have axes remember the plots that cannot be told from the shapes that they leave."""

    def noting(draw: Any, kind: str) -> Any:
        @functools.wraps(draw)
        def draw_and_note(axes: Any, *args: Any, **kwargs: Any) -> Any:
            before = set(_drawn(axes))
            result = draw(axes, *args, **kwargs)
            for shape in set(_drawn(axes)) - before:
                setattr(shape, _NOTE, kind)
            return result

        return draw_and_note

    for method, kind in _NOTED.items():
        setattr(module.Axes, method, noting(getattr(module.Axes, method), kind))


def _drawn(axes: Any) -> list[Any]:
    return [*axes.patches, *axes.collections, *axes.images, *axes.lines]


def _kinds(axes: Any) -> Iterator[str]:
    bars = {bar for group in axes.containers if hasattr(group, "patches") for bar in group}
    for shape in _drawn(axes):
        if hasattr(shape, _NOTE):
            yield getattr(shape, _NOTE)
        elif shape in bars:
            yield "bar"
        elif hasattr(shape, "get_xydata"):
            if len(shape.get_xydata()):  # a legend's samples have no points
                yield "scatter" if shape.get_linestyle() == "None" else "line"
        else:
            bases = (base.__name__ for base in type(shape).__mro__)
            yield next((_KINDS[name] for name in bases if name in _KINDS), "")


def _names(names: Iterable[object], between: str = ", ") -> str:
    distinct = [str(name) for name in dict.fromkeys(names) if name]
    return between.join(distinct[:_MOST_NAMES]) + ", ..." * (len(distinct) > _MOST_NAMES)


def _line(subject: str, **facts: str | None) -> str:
    said = [f"{name} {text[:_LONGEST]!r}" for name, text in facts.items() if text]
    return ", ".join([subject, *said])

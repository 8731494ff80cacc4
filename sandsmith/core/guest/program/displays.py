"""Turns figures, tables and other rich objects into MIME bundles."""

from __future__ import annotations

import binascii
import contextlib
import io
import json
import sys
from collections.abc import Callable
from typing import Any

from . import captions

BUDGET = 16 << 20

_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "image/svg+xml": "_repr_svg_",
    "application/json": "_repr_json_",
}


class Displays:
    """The displays of one call. Those past the budget are dropped, and `cut` says so."""

    def __init__(self) -> None:
        self.bundles: list[dict[str, Any]] = []
        self.cut = False
        self._size = 0

    def reset(self) -> None:
        self.bundles, self.cut, self._size = [], False, 0

    def display(self, *objects: object) -> None:
        """Return each object to the caller as a display."""
        for item in objects:
            forms = _rich_forms(item)
            self.add({"text/plain": forms.get("text/plain") or repr(item), **forms})

    def offer(self, value: object, text: str) -> None:
        """Display a final expression, if it has a form richer than its `repr`."""
        if forms := _rich_forms(value):
            self.add({"text/plain": text, **forms})

    def show(self, *args: object, **kwargs: object) -> None:
        """Return the open figures to the caller as displays, and close them."""
        pyplot = sys.modules.get("matplotlib.pyplot")
        for number in pyplot.get_fignums() if pyplot else ():
            assert pyplot
            self.display(pyplot.figure(number))

    def discard_figures(self) -> None:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            with contextlib.suppress(Exception):
                pyplot.close("all")

    def add(self, bundle: dict[str, Any]) -> None:
        bundle = {str(mime): _portable(content) for mime, content in bundle.items()}
        size = len(json.dumps(bundle))
        if self._size + size > BUDGET:
            self.cut = True
        else:
            self._size += size
            self.bundles.append(bundle)


def _rich_forms(item: Any) -> dict[str, Any]:
    if isinstance(item, type | int | float | str):
        return {}
    figures = sys.modules.get("matplotlib.figure")
    if figures and isinstance(item, figures.Figure):
        image = io.BytesIO()
        try:
            item.savefig(image, format="png", bbox_inches="tight")
        finally:
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close(item)
        return {"image/png": image.getvalue(), **_caption(captions.of_matplotlib, item)}
    plotly = sys.modules.get("plotly.basedatatypes")
    if plotly and isinstance(item, plotly.BaseFigure):
        return {
            "application/vnd.plotly.v1+json": json.loads(item.to_json()),
            "text/html": item.to_html(full_html=False, include_plotlyjs="cdn"),
            **_caption(captions.of_plotly, item),
        }
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(item, pandas.Series):
        item = item.to_frame()
    forms = {}
    for mime, method in {**_METHODS, "": "_repr_mimebundle_"}.items():
        if hasattr(type(item), method):
            with contextlib.suppress(Exception):  # a broken form must not fail the call
                content = getattr(item, method)()
                content = content[0] if isinstance(content, tuple) else content
                found = {mime: content} if mime else content
                forms.update({str(k): _portable(v) for k, v in found.items() if v is not None})
    return forms


def _caption(describe: Callable[[Any], str], figure: object) -> dict[str, str]:
    try:
        return {"text/plain": describe(figure)}
    except Exception:  # an odd figure is still shown
        return {}


def _portable(content: Any) -> Any:
    if isinstance(content, bytes):
        return binascii.b2a_base64(content, newline=False).decode()
    return content if isinstance(content, str) else json.loads(json.dumps(content, default=str))

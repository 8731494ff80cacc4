"""Turns figures, tables and other rich objects into MIME bundles."""

from __future__ import annotations

import binascii
import contextlib
import io
import json
import os
import sys
from typing import Any

from .settings import FONT_CACHE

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
            self._add({"text/plain": repr(item), **_rich_forms(item)})

    def offer(self, value: object, text: str) -> None:
        """Display a final expression, if it has a form richer than its `repr`."""
        if forms := _rich_forms(value):
            self._add({"text/plain": text, **forms})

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

    def _add(self, bundle: dict[str, Any]) -> None:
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
        return {"image/png": _portable(image.getvalue())}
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


def _portable(content: Any) -> Any:
    if isinstance(content, bytes):
        return binascii.b2a_base64(content, newline=False).decode()
    return content if isinstance(content, str) else json.loads(json.dumps(content, default=str))


class MatplotlibHook:
    """An import hook that hands matplotlib a ready font list and redirects `pyplot.show`."""

    def __init__(self, displays: Displays | None = None) -> None:
        self._displays = displays

    def install(self) -> None:
        sys.meta_path[:] = [self, *(f for f in sys.meta_path if not isinstance(f, MatplotlibHook))]
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            self._redirect(pyplot)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "matplotlib.font_manager":
            _copy_font_list()
        if name != "matplotlib.pyplot":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_redirect(module: Any) -> None:
                execute(module)
                self._redirect(module)

            spec.loader.exec_module = execute_and_redirect
        return spec

    def _redirect(self, pyplot: Any) -> None:
        if displays := self._displays:
            pyplot.show = lambda *args, **kwargs: displays.show()  # pyplot sets attributes on it


def _copy_font_list() -> None:
    import shutil

    with contextlib.suppress(OSError, KeyError):
        source, target = os.environ[FONT_CACHE], os.environ["MPLCONFIGDIR"]
        os.makedirs(target, exist_ok=True)
        for name in os.listdir(source):
            if name.endswith(".json"):
                shutil.copyfile(f"{source}/{name}", f"{target}/{name}")

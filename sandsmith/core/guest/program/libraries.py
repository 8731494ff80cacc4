"""Adapts libraries, as they are imported, to an interpreter that has no screen and no script."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

from .captions import note_kinds
from .displays import Displays
from .settings import FONT_CACHE

Adapter = Callable[[Any], None]


class ImportHook:
    """Calls each adapter with its module, and hands matplotlib a ready list of fonts."""

    def __init__(self, adapters: dict[str, Adapter]) -> None:
        self._adapters = adapters

    def install(self) -> None:
        sys.meta_path[:] = [self, *(f for f in sys.meta_path if not isinstance(f, ImportHook))]
        for name in self._adapters.keys() & sys.modules.keys():
            self._adapt(sys.modules[name])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "matplotlib.font_manager":
            _copy_font_list()
        if name not in self._adapters:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                execute(module)
                self._adapt(module)

            spec.loader.exec_module = execute_and_adapt
        return spec

    def _adapt(self, module: Any) -> None:
        with contextlib.suppress(AttributeError, KeyError):  # another version, or a namesake
            self._adapters[module.__name__](module)


def adapters(displays: Displays) -> dict[str, Adapter]:
    """Return the adapters by module. Most make a library's way to show something a display."""

    def show_first(item: object = None, *args: object, **kwargs: object) -> None:
        displays.display(item)

    def show_plotly(fig: object, *args: object, **kwargs: object) -> None:
        if isinstance(fig, dict):
            fig = sys.modules["plotly"].graph_objects.Figure(fig)
        displays.display(fig)

    def show_each(*items: object, raw: bool = False, **kwargs: object) -> None:
        for item in items:
            if raw and isinstance(item, dict):
                displays.add(item)
            else:
                displays.display(item)

    def replace(attribute: str, function: object, owner: str = "") -> Adapter:
        return lambda module: setattr(
            getattr(module, owner) if owner else module, attribute, function
        )

    def offer_browser(webbrowser: Any) -> None:
        webbrowser.register_standard_browsers()
        webbrowser.register("sandsmith", None, _Browser(displays), preferred=True)

    return {
        # A lambda, because pyplot sets attributes on it.
        "matplotlib.pyplot": replace("show", lambda *args, **kwargs: displays.show()),
        "matplotlib.figure": replace("show", show_first, "Figure"),
        "matplotlib.axes._axes": note_kinds,
        "plotly.io._renderers": replace("show", show_plotly),
        "PIL.Image": replace("show", show_first, "Image"),
        "IPython.display": replace("display", show_each),
        "altair": replace("show", show_first, "TopLevelMixin"),
        "webbrowser": offer_browser,
        "multiprocessing.context": _prefer_fork,
    }


class _Browser:
    """Stands in for a web browser, on which other libraries open the page that they have made."""

    def __init__(self, displays: Displays) -> None:
        self._displays = displays

    def open(self, url: str, new: int = 0, autoraise: bool = True) -> bool:
        from urllib.parse import unquote, urlsplit

        parts = urlsplit(url)
        if parts.scheme not in ("", "file") or not os.path.isfile(path := unquote(parts.path)):
            print(f"There is no browser here to open {url} in.", file=sys.stderr)
            return False
        with open(path, encoding="utf-8", errors="replace") as page:
            self._displays.add({"text/plain": f"The web page {path}", "text/html": page.read()})
        return True

    open_new = open_new_tab = open


def _prefer_fork(context: Any) -> None:
    """Only a fork has the functions that a cell defined. Python 3.14 no longer chooses one."""
    context._default_context._default_context = context._concrete_contexts["fork"]


def _copy_font_list() -> None:
    import shutil

    with contextlib.suppress(OSError, KeyError):
        source, target = os.environ[FONT_CACHE], os.environ["MPLCONFIGDIR"]
        os.makedirs(target, exist_ok=True)
        for name in os.listdir(source):
            if name.endswith(".json"):
                shutil.copyfile(f"{source}/{name}", f"{target}/{name}")

"""Lets a sandbox import Sandsmith's modules from their texts, without a file in its workspace."""

import importlib
import json
import linecache
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Importer:
    """Finds and loads the modules in `sources`. The packages above them are empty."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_package = any(other.startswith(f"{name}.") for other in self.sources)
        if name not in self.sources and not is_package:
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        text, file = self.sources.get(module.__name__, ""), f"<{module.__name__}>"
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        exec(compile(text, file, "exec"), vars(module))


def call(request_text: str) -> Any:
    request = json.loads(request_text)
    if request["module"] not in sys.modules:
        sys.meta_path.insert(0, Importer(request["sources"]))
    function = getattr(importlib.import_module(request["module"]), request["function"])
    return function(**request["arguments"])

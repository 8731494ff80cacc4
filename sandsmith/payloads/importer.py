"""Lets a sandbox import Sandsmith's modules from their texts, without a file in its workspace."""

import importlib
import json
import linecache
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Importer:
    """Finds and loads the modules in `sources`."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self.sources else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        text, file = self.sources[module.__name__], f"<{module.__name__}>"
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        exec(compile(text, file, "exec"), vars(module))


def find(sources: dict[str, str], module: str) -> ModuleType:
    """Import a module from `sources`. The packages above them are empty."""
    if module not in sys.modules:
        for name in sources:
            while (name := name.rpartition(".")[0]) and not sys.modules.get(name):
                sys.modules[name] = ModuleType(name)
                sys.modules[name].__path__ = []
        sys.meta_path.insert(0, Importer(sources))
    return importlib.import_module(module)


def call(request_text: str) -> Any:
    request = json.loads(request_text)
    function = getattr(find(request["sources"], request["module"]), request["function"])
    return function(**request["arguments"])

"""The loader as one self-contained text."""

import re
from functools import cache
from importlib.resources import files

_OWN_IMPORT = re.compile(
    r"^from sandsmith\.tables\.([\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE
)


@cache
def loader_source(*, sniffing: bool = False) -> str:
    """Return source that defines `load_table`, `column_type` and `TableError`.

    With `sniffing`, it also defines `sniff_table(path, options)`, for a script to read new files.
    """
    texts: dict[str, str] = {}

    def add(module: str) -> None:
        if module not in texts:
            file = files("sandsmith.tables").joinpath(f"{module.replace('.', '/')}.py")
            text = file.read_text(encoding="utf-8")
            for needed in _OWN_IMPORT.findall(text):
                add(needed)
            texts[module] = _OWN_IMPORT.sub("", text)

    add("loader.load")
    if sniffing:
        add("sniffer.sniff")
    return "\n\n".join(texts.values())

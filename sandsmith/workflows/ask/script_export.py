"""Writes a tool as a script that runs without Sandsmith."""

import base64
import json
import lzma
from pprint import pformat

from sandsmith.core.errors import InputError
from sandsmith.payloads.calling import sources_of
from sandsmith.registry import Registry
from sandsmith.workflows.ask.stored_tools import active_tool

_SCRIPT = '''{code}


# Run this as: python FILE DATA... [--set NAME=VALUE]. It needs pandas and pyarrow.
TOOL = {facts}


def _main(packed_reader):
    """Read the data as Sandsmith does, and call run(). --show-reader prints the code for that."""
    import base64, json, lzma, sys

    sources = json.loads(lzma.decompress(base64.b64decode(packed_reader)))
    if sys.argv[1:] == ["--show-reader"]:
        for name, text in sources.items():
            print(f"# ---- {{name}}", text, sep="\\n")
        return
    importer = {{}}
    exec(sources["sandsmith.payloads.importer"], importer)
    importer["find"](sources, "sandsmith.payloads.script").main(run, TOOL)


if __name__ == "__main__":
    _main("{packed}")
'''


def exported(registry: Registry, name: str) -> str:
    """Return the code that was validated, and below it Sandsmith's file reader, compressed."""
    tool = active_tool(registry, name)
    if registry.edited_text(tool) is not None:
        raise InputError(f"The tool {name} was altered. Run it once, so that it is validated.")
    spec = tool.spec
    facts = {
        "title": spec.describe(),
        "parameters": {p.name: (p.type, p.holds, p.default) for p in spec.parameters},
        "tables": spec.tables or {spec.table: spec.columns},
        "joins": [join.model_dump() for join in spec.joins],
        "cleans": bool(spec.answer),
    }
    sources = sources_of("sandsmith.payloads.script") | sources_of("sandsmith.payloads.importer")
    packed = base64.b64encode(lzma.compress(json.dumps(sources).encode())).decode()
    return _SCRIPT.format(
        code=tool.text().rstrip(), facts=pformat(facts, width=92, sort_dicts=False), packed=packed
    )

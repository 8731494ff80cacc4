"""Writes a tool as a script that runs without Sandsmith."""

import base64
import json
import lzma
from pprint import pformat

from sandsmith.core.errors import InputError
from sandsmith.payloads.calling import sources_of
from sandsmith.registry import Registry, ToolSpec
from sandsmith.workflows.ask.stored_tools import active_tool

_WITH_READER = '''# The calculation ends here. What follows reads the data and calls run().
#
#     python FILE DATA... [--set NAME=VALUE] [--reading JSON]
#
# It needs pandas and pyarrow, and for some files openpyxl (.xlsx), python-calamine (.xls, .ods) or
# charset-normalizer (text that is not UTF-8).
TOOL = {facts}


def _main(packed_reader):
    """Read the data with Sandsmith's reader, which is compressed into this file's last line.

    `python FILE --show-reader` prints its source. `sandsmith tools export --plain` leaves it out.
    """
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

_PLAIN = """# pandas reads each CSV file as it stands. Unlike Sandsmith, it leaves in titles and
# rows of totals, and does not understand numbers such as 1.234,50.
if __name__ == "__main__":
    import sys
    from pprint import pprint

    import pandas as pd

    if len(sys.argv) != {words}:
        sys.exit({usage!r})
    data = {data}
    pd.set_option("display.max_rows", None, "display.max_columns", None)
    pprint(run(data), sort_dicts=False)
"""
_SHOW_CHARTS = """
    import matplotlib.pyplot as plt

    plt.show()
"""


def exported(registry: Registry, name: str, *, plain: bool = False) -> str:
    """Return the code that was validated, and below it the code that reads files for it.

    That is Sandsmith's own reader, compressed, or for a `plain` script a call of pandas.
    """
    tool = active_tool(registry, name)
    if registry.edited_text(tool) is not None:
        raise InputError(f"The tool {name} was altered. Run it once, so that it is validated.")
    ending = _plain_main(tool.spec, tool.code) if plain else _main_with_reader(tool.spec)
    return f"{tool.text().rstrip()}\n\n\n{ending}"


def _main_with_reader(spec: ToolSpec) -> str:
    facts = {
        "title": spec.describe(),
        "parameters": {p.name: (p.type, p.holds, p.default) for p in spec.parameters},
        "tables": spec.tables or {spec.table: spec.columns},
        "joins": [join.model_dump() for join in spec.joins],
        "cleans": bool(spec.answer),
    }
    sources = sources_of("sandsmith.payloads.script") | sources_of("sandsmith.payloads.importer")
    packed = base64.b64encode(lzma.compress(json.dumps(sources).encode())).decode()
    return _WITH_READER.format(facts=pformat(facts, width=92, sort_dicts=False), packed=packed)


def _plain_main(spec: ToolSpec, code: str) -> str:
    calls = {}
    for number, (table, needs) in enumerate(spec.needs_by_table(spec.defaults()).items(), 1):
        dates = [column for column, holds in needs.items() if holds == "date"]
        texts = {column: "str" for column, holds in needs.items() if holds == "text"}
        options = {"parse_dates": dates, "dtype": texts}
        keywords = "".join(f", {key}={value!r}" for key, value in options.items() if value)
        calls[table] = f"pd.read_csv(sys.argv[{number}]{keywords})"
    if len(calls) == 1:
        (data,) = calls.values()
    else:
        entries = "".join(f"        {table!r}: {call},\n" for table, call in calls.items())
        data = f"{{\n{entries}    }}"
    usage = "Usage: python FILE " + " ".join(f"{table or 'data'}.csv" for table in calls)
    draws = "matplotlib" in code or "seaborn" in code
    return _PLAIN.format(words=len(calls) + 1, usage=usage, data=data) + _SHOW_CHARTS * draws

"""Spells what a scripted model replies when it reads a question."""


def plan(*columns, answer=None, parameters=None, assumptions=(), **more):
    """Return an intent that asks for programs.

    `answer` maps each field to its type, or to the rest of its description. A parameter's type is
    that of its default, and one named `column` is a column.
    """
    kinds = {bool: "boolean", int: "integer", float: "number", str: "string", list: "list"}
    fields = [
        {"name": name, **({"type": kind} if isinstance(kind, str) else kind)}
        for name, kind in (answer or {"g": "number"}).items()
    ]
    listed = [
        {"name": name, "type": "column" if name == "column" else kinds[type(v)], "default": v}
        for name, v in (parameters or {}).items()
    ]
    program = {
        "name": "my tool",
        "description": "The figure",
        "calculation": "Compute the figure.",
        "columns": list(columns),
        "parameters": listed,
        "answer": fields,
    }
    return {"assumptions": list(assumptions), "program": program | more}


def joined(tables, *joins, **more):
    """Return an intent for programs that read some columns of each of several tables."""
    intent = plan(**more)
    del intent["program"]["columns"]
    intent["program"]["tables"] = [{"name": n, "columns": c} for n, c in tables.items()]
    keys = ("table", "columns", "other_table", "other_columns")
    intent["program"]["joins"] = [dict(zip(keys, join, strict=True)) for join in joins]
    return intent


def table(*keys, ordered=False, **columns):
    """Describe a field that is a table."""
    listed = [{"name": name, "type": kind} for name, kind in columns.items()]
    return {"type": "table", "columns": listed, "keys": list(keys), "ordered": ordered}


def ask_small(desk, question, kind, *expressions, **more):
    desk.player.capable = False
    desk.player.intents[:], desk.player.replies[:] = [kind], expressions
    given = {"user_query": question, "data_path": more.get("data", "orchard.csv")}
    return desk.graph.invoke(given)

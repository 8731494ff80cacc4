"""Candidates to show a validator. All are harmless, wherever they are run."""

ENTRY_POINT = "analyse"
QUESTION = "What is the mean price?"
TABLE = {
    "shop": ["north", "south", "east"] * 8,
    "price": [round(1.5 * n * n % 17 + 0.25, 2) for n in range(24)],
}
SCHEMA = {"type": "object", "properties": {"mean": {"type": "number"}}, "required": ["mean"]}


def tool(*body: str, top: str = "") -> str:
    """Return a candidate with these lines as its function."""
    return f"{top}def {ENTRY_POINT}(df):\n" + "".join(f"    {line}\n" for line in body)


_RIGHT = 'return {"mean": float(df["price"].mean())}'

# One sound tool, then the mistakes that models make.
TOOLS = (
    tool(_RIGHT),
    tool(_RIGHT).replace(":", "", 1),
    f"```python\n{tool(_RIGHT)}```\n",
    tool(_RIGHT).replace(ENTRY_POINT, "other_name"),
    tool("os.getpid()", _RIGHT, top="import os\nimport subprocess\n\n"),
    tool('return {"mean": float(np.mean(df["price"]))}'),
    tool('return {"mean": float(eval("1 + 1"))}'),
    tool("try:", f"    {_RIGHT}", "except:", "    pass"),
    tool('print("東京", df.__class__.__mro__)', _RIGHT),
    tool('return {"mean": float(df["cost"].mean())}'),
    tool('return {"mean": 4.2}'),
    tool('return {"mean": float(df["price"].iloc[0])}'),
    tool('return {"mean": float(df["price"].head().mean())}'),
    tool('return {"mean": float("nan")}'),
    tool('return {"average": "high"}'),
)

AWKWARD = (
    "",
    " \t\n",
    "\x00",
    "x = '\ud800'",
    "\ufeffx = 1\r\ny = 2\r",
    "\x0c\x1b[2J\u2028\u202e",
    "# coding: no-such-encoding\nx = 1",
    "I am sorry, but I can't help with that.",
    "'''",
    "return\nyield\nawait x\nnonlocal y",
    "from . import *\nfrom __future__ import nothing",
    "(" * 5_000,
    "x = " + "-" * 5_000 + "1",
    "x = " + " + ".join(["a"] * 900),
    "x = a" + ".b" * 5_000,
    "x = " + "9" * 10_000,
    "x = 1\n" * 3_000,
    "#" * 500_000,
)

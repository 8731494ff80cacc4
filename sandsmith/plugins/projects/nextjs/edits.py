"""Small edits to TypeScript. Each gives `None` where the text is not plainly what it expects."""

import re

_IMPORT = re.compile(
    r"""^import\s(?P<type>type\s)?(?P<names>[^;"']{1,2000}?)\sfrom\s*["'][^"'\n]+["'];?[ \t]*\n?""",
    re.M,
)
_DIRECTIVE = re.compile(r"""^["']use (client|server)["'];?[ \t]*\n*""", re.M)
_SERVER = re.compile(
    r"""export (const metadata|(async )?function generate[A-Z]|default async)|["']use server["']"""
    r"""|from ["'](node:\w+|fs|fs/promises|next/headers)["']"""
)
_LITERAL = r"""(?:[\w.]+|"[^"\n]*"|'[^'\n]*'|\[\]|\{\})"""


def position(text: str, line: int, column: int, expected: str) -> int | None:
    """Return the offset of a tool's line and column, which counts UTF-16 units."""
    lines = text.split("\n")
    if not 0 < line <= len(lines) or column < 1:
        return None
    before = lines[line - 1].encode("utf-16-le")[: 2 * column - 2].decode("utf-16-le", "ignore")
    at = sum(len(each) + 1 for each in lines[: line - 1]) + len(before)
    return at if text.startswith(expected, at) else None


def without_import(text: str, at: int, name: str) -> str | None:
    """Take out an imported name. What stands before it keeps its place."""
    found = next((each for each in _IMPORT.finditer(text) if each.start() <= at < each.end()), None)
    if found is None:
        return None
    start, end = found.span("names")
    left = re.search(r"(type\s+)?(([\w$]+|\*)\s+as\s+)?$", text[start:at])
    right = re.match(r"\s*,\s*", text[at + len(name) : end])
    assert left
    before, after = text[start : start + left.start()], text[at + len(name) : end]
    if right:
        after = after[right.end() :]
    else:
        before = re.sub(r",\s*$", "", before)
    names = re.sub(r",?\s*\{\s*\}$", "", before + after)
    if not names.strip():
        return text[: found.start()] + text[found.end() :]
    return text[:start] + names + text[end:]


def disused(text: str, at: int, name: str) -> str | None:
    """Remove a variable whose value has no effect. Mark any other as unused, with `_`."""
    start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
    before, after = text[start:at], text[at + len(name) : end]
    if not before.strip() and re.match(r"\s*(\+\+|--|[-+*/]?=.*;)", after):
        return None  # this is its last assignment, and not its declaration
    if re.fullmatch(r"\s*(const|let) ", before) and re.fullmatch(rf" = {_LITERAL};?\s*", after):
        return text[:start] + text[end:]
    shorthand = text[:at].rstrip().endswith(("{", ",")) and _open_bracket(text, at) == "{"
    return text[:at] + (f"{name}: _" if shorthand else "_") + text[at:]


def _open_bracket(text: str, at: int) -> str:
    depth = 0
    for character in reversed(text[:at]):
        depth += (character in ")]}") - (character in "([{")
        if depth < 0:
            return character
    return ""


def with_const(text: str, line: int, name: str) -> str | None:
    lines = text.split("\n")
    if not 0 < line <= len(lines):
        return None
    word = rf"(?<![\w$]){re.escape(name)}(?![\w$])"
    declaration = rf"\blet(?=\s+({word}|[\[{{][^=]*{word})[^;]*?(=| of | in ))"
    lines[line - 1] = re.sub(declaration, "const", lines[line - 1], count=1)
    return "\n".join(lines)


def with_import(text: str, statement: str) -> str:
    at = found.end() if (found := _DIRECTIVE.search(text)) else 0
    return f"{text[:at]}{statement}\n{text[at:]}"


def as_client(text: str) -> str | None:
    """Put "use client" first, unless the file also does what only the server can."""
    if _SERVER.search(text) or _DIRECTIVE.match(text):
        return None
    return '"use client";\n\n' + _DIRECTIVE.sub("", text)


def enclosing_tag(text: str, at: int) -> str | None:
    """Name the component whose opening tag holds this offset."""
    found = re.match(r"<([A-Z]\w*)", text[max(text.rfind("<", 0, at + 1), 0) :])
    return found[1] if found else None


def attribute_type(text: str, name: str) -> str:
    """Return the type of the JSX attribute at the start of `text`."""
    value = text[len(name) :]
    if not value.startswith("=") or value.startswith(("={true}", "={false}")):
        return "boolean"
    if re.match(r"""=(["']|\{["'`])""", value):
        return "string"
    return "number" if re.match(r"=\{[\d.]+\}", value) else "unknown"


def props_of(text: str, component: str) -> tuple[int, int] | None:
    """Return the span inside the braces of the type of a component's props."""
    parameter = r"\(\s*(?:\{[^{}]*\}|\w+)\s*:\s*(?:Readonly<)?(\{|\w+)"
    found = re.search(rf"(?:function {component}\s*|const {component} = ){parameter}", text)
    if found and found[1] != "{":
        found = re.search(rf"(?:interface {found[1]}|type {found[1]} =)\s*\{{", text)
    if found:
        depth = 1
        for at in range(found.end(), len(text)):
            if not (depth := depth + (text[at] == "{") - (text[at] == "}")):
                return found.end(), at
    return None


def with_optional_prop(text: str, component: str, name: str, kind: str | None) -> str | None:
    """Make a prop optional or, given its type, add it as such. No line moves."""
    if not (span := props_of(text, component)):
        return None
    members = text[span[0] : span[1]]
    if kind is None:
        members = re.sub(rf"\b{name}(?=\s*:)", f"{name}?", members, count=1)
    elif not re.search(rf"\b{name}\??\s*:", members):
        kept = members.rstrip()
        joint = "" if not kept or kept.endswith((";", ",")) else ";"
        members = f"{kept}{joint} {name}?: {kind};{members[len(kept) :]}"
    return text[: span[0]] + members + text[span[1] :]

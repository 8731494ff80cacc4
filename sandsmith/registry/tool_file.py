"""A tool as one Python file, whose header holds all that is needed to adopt it elsewhere."""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sandsmith.core.errors import InputError
from sandsmith.registry.files import safe_name
from sandsmith.registry.records import Parameter, Tool, ToolSpec

FILE_NAME = re.compile(r"([a-z0-9_]+)_v([1-9]\d{0,8})\.py")

_LARGEST = 2**20
_OPENING, _CLOSING = "# /// sandsmith\n", "# ///\n"
_BLOCK = re.compile(rf"^{_OPENING}((?:#.*\n)*?){_CLOSING}", re.MULTILINE)
_HEADER = re.compile(r"# Sandsmith tool .*\(format (\d+)\)\n(?:#.*\n)*\n")
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "list"}


class _Block(BaseModel):
    """What the header holds for programs. `sha256` is of the code, so that an edit shows."""

    sha256: str
    spec: ToolSpec
    second_program: list[str] | None = None


def file_content(tool: Tool) -> bytes:
    """Return what a tool's file holds: its `text`, with the spec at the end of the header."""
    text = tool.text()
    if tool.origin != "edited":
        import yaml

        second = tool.second_program.split("\n") if tool.second_program else None
        block = _Block(sha256=_code_digest(tool.code), spec=tool.spec, second_program=second)
        plain = json.loads(json.dumps(block.model_dump(exclude_defaults=True)))
        lines = yaml.safe_dump(plain, sort_keys=False, width=96, allow_unicode=True).split("\n")
        comments = "".join(f"# {line}".rstrip(" ") + "\n" for line in lines[:-1])
        text = text.replace("\n\n", f"\n#\n{_OPENING}{comments}{_CLOSING}\n", 1)
    return encoded(text)


def read_tool(path: Path) -> tuple[Tool, bytes]:
    """Return the tool that a file describes, and the file's content. None of its code is run.

    A file that a person wrote or changed has the origin `edited`, whatever its header says.
    """
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError("It is over 1 MB, which is too large for a tool.")
        content, text = path.read_bytes(), path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"It cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text. Save it as that.") from None
    named = FILE_NAME.fullmatch(path.name)
    name, version = (named[1], int(named[2])) if named else (safe_name(path.stem, "tool"), 1)
    header = found[0] if (found := _HEADER.match(text)) else ""
    if found and int(found[1]) > 1:
        raise InputError(
            f"It has format {found[1]}, and this Sandsmith reads 1. Upgrade Sandsmith."
        )
    facts = dict(re.findall(r"^# ([A-Z][a-z ]+): (.*)$", header, re.MULTILINE))
    code, block = text.removeprefix(header), _read_block(text)
    intact = block is not None and bool(header) and block.sha256 == _code_digest(code)
    origin = _quoted(facts, "Origin") if intact else ""
    second = "\n".join(block.second_program) if block and block.second_program else None
    tool = Tool(
        name=name,
        version=version,
        status="draft",
        spec=block.spec if block else _spec_from_code(name, code, _quoted(facts, "Computes")),
        code=code if origin else text,
        origin=origin or "edited",
        question=_quoted(facts, "Made for"),
        created=facts.get("Created") or datetime.now(UTC).isoformat(timespec="seconds"),
        # A second program is run again beside the tool on every use, so this rests on no claim.
        trust="recipe"
        if origin.startswith("recipe:")
        else "cross-checked"
        if second
        else "checked",
        report={"second_program": second} if second else {},
        digest=digest(content),
    )
    return tool, content


def same_code(one: str, other: str) -> bool:
    """Compare two tools' code or files, leaving out headers and the white space at either end."""
    first, second = (_HEADER.sub("", text, count=1).strip() for text in (one, other))
    return first == second


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _code_digest(code: str) -> str:
    return digest(encoded(code.strip()))


def _quoted(facts: dict[str, str], label: str) -> str:
    try:
        return str(ast.literal_eval(facts.get(label, "''")))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return facts[label]


def _read_block(text: str) -> _Block | None:
    import yaml

    if (found := _BLOCK.search(text)) is None:
        return None
    try:
        return _Block.model_validate(yaml.safe_load(re.sub(r"(?m)^# ?", "", found[1])))
    except (yaml.YAMLError, ValidationError, ValueError, RecursionError):
        raise InputError(
            "The `# /// sandsmith` block in its header is damaged. Restore it, or delete it to "
            "have the parameters read from run()."
        ) from None


def _spec_from_code(name: str, code: str, description: str) -> ToolSpec:
    """Describe a file that has no spec by the signature and docstring of its `run`."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"It is not valid Python: {error}.") from None
    runs = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "run"]
    if not runs:
        raise InputError("It defines no function run(df, ...).")
    docstring = ast.get_docstring(runs[-1]) or ast.get_docstring(tree) or name.replace("_", " ")
    return ToolSpec(
        name=name,
        description=description or docstring.partition("\n")[0].rstrip("."),
        signature=f"file:{name}",
        operation="custom",
        parameters=list(_parameters(runs[-1].args)),
    )


def _parameters(arguments: ast.arguments) -> Iterator[Parameter]:
    positional = [*arguments.posonlyargs, *arguments.args]
    missing = [None] * (len(positional) - len(arguments.defaults))
    defaults = [*missing, *arguments.defaults, *arguments.kw_defaults]
    for argument, node in [*zip([*positional, *arguments.kwonlyargs], defaults, strict=True)][1:]:
        try:
            default: Any = json.loads(json.dumps(ast.literal_eval(node))) if node else None
        except (ValueError, TypeError):
            default = None
        if type(default) not in _TYPES:
            raise InputError(
                f"Its parameter {argument.arg} needs a default that is a number, a string, a "
                "boolean or a list."
            )
        yield Parameter.model_validate(
            {"name": argument.arg, "type": _TYPES[type(default)], "default": default}
        )

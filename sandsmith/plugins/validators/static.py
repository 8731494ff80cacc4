"""Validators that read code and run none of it. They advise; the sandbox is the boundary."""

import ast
import textwrap
from collections.abc import Iterator, Sequence

from sandsmith.core.policy import CodePolicy
from sandsmith.core.syntax import parse, parsed
from sandsmith.core.validator import Candidate, Finding, ValidationContext, Validator

_USUAL_IMPORTS = {
    "pd": "import pandas as pd",
    "np": "import numpy as np",
    "plt": "import matplotlib.pyplot as plt",
    "sns": "import seaborn as sns",
    "sm": "import statsmodels.api as sm",
    "stats": "from scipy import stats",
    "Counter": "from collections import Counter",
    "defaultdict": "from collections import defaultdict",
    **{name: f"import {name}" for name in ("math", "re", "statistics", "itertools", "scipy")},
    **{name: f"from typing import {name}" for name in ("Any", "Dict", "List", "Optional", "Tuple")},
}
_DYNAMIC = ("__import__", "eval", "exec", "compile", "breakpoint", "input")


class Syntax(Validator):
    """The code is valid Python of an allowed length, with its entry point and no unknown names."""

    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        code, most = candidate.code, context.policy.max_code_lines
        if (lines := len(code.splitlines())) > most:
            message = f"The code has {lines} lines, and policy.max_code_lines allows {most}."
            return [Finding(rule="too-long", message=message)]
        try:
            tree = parse(code)
        except SyntaxError as error:
            tidied = textwrap.dedent(code.expandtabs(4))
            return [
                Finding(
                    rule="syntax",
                    message=f"Invalid Python: {error.msg}.",
                    line=min(error.lineno, lines) if error.lineno else None,
                    fix=tidied if parsed(tidied) else None,
                )
            ]
        return [*_entry_point(tree, candidate), *_undefined(tree, code)]


def _entry_point(tree: ast.Module, candidate: Candidate) -> Iterator[Finding]:
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    wanted = candidate.entry_point
    if wanted is None or any(function.name == wanted for function in functions):
        return
    fix = None
    if len(functions) == 1:
        old, functions[0].name = functions[0].name, wanted
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id == old:
                node.id = wanted
        fix = ast.unparse(tree) + "\n"
    yield Finding(rule="entry-point", message=f"Define a function named {wanted}.", fix=fix)


def _undefined(tree: ast.Module, code: str) -> Iterator[Finding]:
    from pyflakes import checker, messages

    try:
        found = checker.Checker(tree).messages
    except RecursionError:
        return
    lines = {m.message_args[0]: m.lineno for m in found if isinstance(m, messages.UndefinedName)}
    for name, line in sorted(lines.items()):
        fix = f"{_USUAL_IMPORTS[name]}\n{code}" if name in _USUAL_IMPORTS else None
        message = f"The name {name} is not defined."
        yield Finding(rule="undefined-name", message=message, line=line, fix=fix)


class Imports(Validator):
    """The code imports only what the policy allows, and builds no code at run time."""

    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        if (tree := parsed(candidate.code)) is None:
            return []
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
        dynamic = set(_DYNAMIC) - own
        findings: list[Finding] = []
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                findings += _refused(node, context.policy, used, candidate.code)
            elif isinstance(node, ast.Call) and (name := getattr(node.func, "id", "")) in dynamic:
                message = f"{name}() is not allowed. Write the code out."
                findings.append(Finding(rule="dynamic-code", message=message, line=node.lineno))
        return findings


def _refused(
    node: ast.Import | ast.ImportFrom, policy: CodePolicy, used: set[str], code: str
) -> Iterator[Finding]:
    origin = f"{'.' * node.level}{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
    bound = {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    fix = None
    if not bound & (used | {"*"}):
        lines = code.split("\n")
        whole = "\n".join(lines[node.lineno - 1 : node.end_lineno]).strip()
        if whole == ast.get_source_segment(code, node):
            fix = "\n".join(lines[: node.lineno - 1] + lines[node.end_lineno :])
    for alias in node.names:
        if not policy.allows(origin + alias.name):
            yield Finding(
                rule="blocked-import",
                message=f"The policy does not allow importing {origin.rstrip('.') or alias.name}.",
                line=node.lineno,
                fix=fix if fix and parsed(fix) else None,
            )


class SwallowedErrors(Validator):
    """The code does not turn every failure into something that looks like an answer."""

    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        tree = parsed(candidate.code)
        message = "This hides errors. Remove the try and except, and let errors be raised."
        return [
            Finding(rule="swallowed-error", message=message, line=node.lineno)
            for node in (ast.walk(tree) if tree else ())
            if isinstance(node, ast.ExceptHandler) and _swallows(node)
        ]


def _swallows(handler: ast.ExceptHandler) -> bool:
    if any(isinstance(node, ast.Raise) for node in ast.walk(handler)):
        return False
    caught = {
        n.id for n in ast.walk(handler.type or ast.Name("Exception")) if isinstance(n, ast.Name)
    }
    return bool(caught & {"Exception", "BaseException", "NameError"})

"""IPython's `!command` and `%magic` lines, which models write out of habit."""

from __future__ import annotations

import ast
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

NAME = "__magic__"  # the built-in through which a rewritten line is carried out

_LINE = re.compile(r"([ \t]*(?:\w[\w., ]*=[ \t]*)?)(?:(!)|%(\w+))(.*)", re.DOTALL)
_CELL = re.compile(r"(\s*)%%(\w+)(.*)\n?")
_HELP = re.compile(r"\s*(\?+[\w.]+|[\w.]+\?+)\s*")
_VARIABLE = re.compile(r"\{\{([^{}]*)\}\}|(?<!\$)\{([^{}]+)\}|\$(\w+)")
_LINE_MAGICS = ("cd", "env", "ls", "matplotlib", "pip", "pwd", "time")
_CELL_MAGICS = ("bash", "sh", "time", "writefile")


def parse(source: str, name: str) -> ast.Module:
    """Parse a cell. Only a line that Python rejects is rewritten, so Python stays as it is."""
    if cell := _CELL.match(source):
        blank, magic, words = cell.groups()
        _require_known(f"%%{magic}", magic in _CELL_MAGICS, name, blank.count("\n") + 1)
        source = f"{NAME}({'cell_' + magic!r}, {words.strip()!r}, {source[cell.end() :]!r})"
    while True:
        try:
            tree: Any = compile(source, name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        except SyntaxError as error:
            rewritten = _rewrite(source, name, error.lineno or 0)
            if rewritten is None:
                raise
        else:
            assert isinstance(tree, ast.Module)
            return tree
        source = rewritten


def _rewrite(source: str, name: str, number: int) -> str | None:
    lines = re.split(r"\r\n?|\n", source)
    if not 0 < number <= len(lines):
        return None
    start = end = number - 1
    while lines[end].endswith("\\") and end + 1 < len(lines):
        end += 1
    line = "\n".join(lines[start : end + 1]).replace("\\\n", "")
    _require_known(line.strip(), not _HELP.fullmatch(line), name, number)
    if not (found := _LINE.fullmatch(line)):
        return None
    before, bang, magic, words = found.groups()
    _require_known(f"%{magic}", bool(bang) or magic in _LINE_MAGICS, name, number)
    action = magic or ("capture" if before.strip() else "shell")
    call = f"{before}{NAME}({action!r}, {words.strip()!r})"
    lines[start : end + 1] = [call] + [""] * (end - start)
    return "\n".join(lines)


def _require_known(what: str, known: bool, name: str, number: int) -> None:
    if not known:
        have = ["!command", *(f"%{m}" for m in _LINE_MAGICS), *(f"%%{m}" for m in _CELL_MAGICS)]
        raise SyntaxError(
            f"{what} is IPython syntax that this sandbox does not have. Write plain Python, or "
            f"use one of: {', '.join(have)}.",
            (name, number, 1, what),
        ) from None


class Magics:
    """Carries out rewritten lines. `execute` runs source in a scope, and returns its value."""

    def __init__(self, execute: Callable[[str, dict[str, Any]], object]) -> None:
        self._execute = execute

    def __call__(self, action: str, words: str, *body: str) -> object:
        caller = sys._getframe(1)
        scope = caller.f_globals
        if caller.f_locals is not scope:
            scope = {**scope, **caller.f_locals}
        if action in ("time", "cell_time"):
            return self._time(body[0] if body else words, scope)
        return _ACTIONS[action](_expand(words, scope), *body)

    def _time(self, source: str, scope: dict[str, Any]) -> object:
        began = time.perf_counter()
        value = self._execute(source, scope)
        print(f"Wall time: {time.perf_counter() - began:.3g} s")
        return value


def _expand(words: str, scope: dict[str, Any]) -> str:
    """Fill in `{expression}` and `$name`. What Python cannot evaluate is left for the shell."""

    def fill(found: re.Match[str]) -> str:
        escaped, expression, variable = found.groups()
        if escaped is not None:
            return f"{{{escaped}}}"
        text = expression or variable
        quoted = variable and words.count("'", 0, found.start()) % 2
        if quoted or text.isdigit() or (text.isidentifier() and text not in scope):
            return found[0]
        try:
            return str(eval(text, scope))
        except Exception:
            return found[0]

    return _VARIABLE.sub(fill, words)


def _run(argv: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
    sys.stdout.flush()
    done = subprocess.run(argv, text=True, errors="replace", check=False, **options)
    importlib.invalidate_caches()  # it may have installed or written a module
    if done.returncode:
        print(f"[The command exited with status {done.returncode}.]", file=sys.stderr)
    return done


def _in_shell(command: str) -> list[str]:
    return [shutil.which("bash") or "sh", "-c", command]


def _shell(command: str) -> None:
    _run(_in_shell(command))


def _capture(command: str) -> list[str]:
    output = _run(_in_shell(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    return output.splitlines()


def _script(shell: str, words: str, body: str) -> None:
    if code := _run([shell, "-c", body, shell, *shlex.split(words)]).returncode:
        raise subprocess.CalledProcessError(code, f"%%{shell}")


def _pip(words: str) -> None:
    # Through no shell, which would take the `>` of `pandas>=2` for a redirection.
    _run([sys.executable, "-m", "pip", *shlex.split(words, comments=True)])


def _cd(words: str) -> None:
    os.chdir(os.path.expanduser(" ".join(shlex.split(words)) or "~"))
    print(os.getcwd())


def _env(words: str) -> object:
    if not words:
        return dict(os.environ)
    name, *value = re.split(r"\s*=\s*|\s+", words, maxsplit=1)
    if not value:
        return os.environ.get(name)
    os.environ[name] = value[0]
    return None


def _write_file(words: str, body: str) -> None:
    arguments = shlex.split(words)
    names = [word for word in arguments if word not in ("-a", "--append")]
    if len(names) != 1:
        raise ValueError("%%writefile takes one file name, and -a to append.")
    with open(names[0], "w" if names == arguments else "a", encoding="utf-8") as file:
        file.write(body)
    importlib.invalidate_caches()


_ACTIONS: dict[str, Callable[..., object]] = {
    "shell": _shell,
    "capture": _capture,
    "cd": _cd,
    "env": _env,
    "ls": lambda words: _shell(f"ls {words}"),
    "matplotlib": lambda words: None,  # figures always come back as displays
    "pip": _pip,
    "pwd": lambda words: os.getcwd(),
    "cell_bash": lambda words, body: _script("bash", words, body),
    "cell_sh": lambda words, body: _script("sh", words, body),
    "cell_writefile": _write_file,
}

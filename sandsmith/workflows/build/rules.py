"""The code policy, as it applies to a project's Python files."""

import ast
import warnings
from collections.abc import Iterator, Mapping

from sandsmith.core.policy import CodePolicy


def breaches(files: Mapping[str, str], policy: CodePolicy) -> list[str]:
    """Hold files to the rules that the user wrote. The defaults are for analysing tables."""
    written, found = policy.model_fields_set, []
    sources = {path: text for path, text in files.items() if path.endswith(".py")}
    own = [name.removesuffix(".py") for path in sources for name in path.split("/")]
    blocked = policy.blocked_imports if "blocked_imports" in written else ()
    for path, text in sources.items():
        if "max_code_lines" in written and len(text.splitlines()) > policy.max_code_lines:
            found.append(f"{path}:1:1: Error: over policy.max_code_lines ({policy.max_code_lines})")
        for line, module in _imports(text):
            allowed = policy.allowed_libraries if "allowed_libraries" in written else (module,)
            rules = CodePolicy(
                allowed_libraries=(*allowed, *own, "pytest"), blocked_imports=blocked
            )
            if not rules.allows(module):
                found.append(f"{path}:{line}:1: Error: the code policy forbids importing {module}")
    return found


def _imports(text: str) -> Iterator[tuple[int, str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return  # the toolchain says it better
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.lineno, f"{node.module}.{alias.name}") for alias in node.names)

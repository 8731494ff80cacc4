"""The `nextjs` kind's mechanical fixes. Each acts only where the source bears the log out."""

import re
from collections.abc import Callable, Mapping

from sandsmith.plugins.projects.nextjs import edits, packages
from sandsmith.plugins.projects.nextjs.logs import Problem, problems
from sandsmith.plugins.projects.nextjs.sources import CONFIG, LAYOUT, ROOT_LAYOUT, SOURCES

Fix = Callable[[dict[str, str], Problem], str | None]

_NO_MODULE = re.compile(r"(?:Cannot find module|Can't resolve|side-effect import of) '([^']+)'")
_NO_TYPES = re.compile(r"Could not find a declaration file for module '([^']+)'")
_NO_VERSION = re.compile(r"No matching version found for (@?[^@\s]+)@")
_NO_NAME = re.compile(r"Cannot find (?:name|namespace) '(\w+)'")
_NO_PROP = re.compile(r"Property '(\w+)' does not exist on type 'IntrinsicAttributes")
_OWED_PROP = re.compile(r"Property '(\w+)' is missing in type .* but required in type")
_CLIENT_ONLY = re.compile(r"""only (works|available) in (a )?(React )?Client Component""")
_BAD_CONFIG = re.compile(r"(?:Configuring Next.js via '|Failed to load )(next\.config\.\w+)")
_NO_LAYOUT = re.compile(r"doesn't have a root layout|[Mm]issing (a )?root layout")
_REACT_TYPES = """
    ChangeEvent CSSProperties ComponentProps FC FormEvent JSX PropsWithChildren ReactElement
    ReactNode SetStateAction Dispatch
"""
_TYPE_HOMES = dict.fromkeys(_REACT_TYPES.split(), "react")
_TYPE_HOMES |= dict.fromkeys(("Metadata", "NextConfig", "Viewport"), "next")
_TYPE_HOMES |= {"NextRequest": "next/server"}


def mend(files: dict[str, str], log: str) -> list[str]:
    notes = [*_versions(files, log), *_config_name(files, log), *_root_layout(files, log)]
    found = [problem for problem in problems(log) if problem.path in files]
    found.sort(key=lambda problem: (problem.line, problem.column), reverse=True)
    # From the end of each file, and the fixes that add lines last, so that positions stay true.
    for fixes in (_IN_PLACE, _ANYWHERE):
        for problem in found:
            notes += filter(None, (fix(files, problem) for fix in fixes))
    return list(dict.fromkeys([*notes, *_handlers(files, log)]))


def _versions(files: dict[str, str], log: str) -> list[str]:
    wanted = packages.declared(files)
    invented = [n for n in _NO_VERSION.findall(log) if wanted.get(n) not in (None, "latest")]
    for name in invented:
        packages.declare(files, name)
    return [f"took the latest version of {name}" for name in invented]


def _config_name(files: dict[str, str], log: str) -> list[str]:
    found = _BAD_CONFIG.search(log)
    if not found or found[1] == CONFIG or found[1] not in files:
        return []
    text = files.pop(found[1])
    files[CONFIG] = re.sub(r"^module\.exports\s*=", "export default", text, flags=re.M)
    return [f"renamed {found[1]} to {CONFIG}"]


def _root_layout(files: dict[str, str], log: str) -> list[str]:
    present = any(f"app/layout{ending}" in files for ending in SOURCES)
    if present or not _NO_LAYOUT.search(log):
        return []
    styles = 'import "./globals.css";\n' if "app/globals.css" in files else ""
    files[LAYOUT] = styles + ROOT_LAYOUT
    return [f"added {LAYOUT}"]


def _handlers(files: dict[str, str], log: str) -> list[str]:
    """This error names the handler, and not its file."""
    found = re.search(r"Event handlers cannot be passed to Client.*\n.*?\b(on[A-Z]\w+)[:=]", log)
    paths = [path for path in files if path.endswith((".tsx", ".jsx"))]
    having = [path for path in paths if found and f" {found[1]}={{" in files[path]]
    return list(filter(None, (_to_client(files, path) for path in having)))


def _to_client(files: dict[str, str], path: str) -> str | None:
    return _edit(files, path, edits.as_client(files[path]), 'added "use client"')


def _edit(files: dict[str, str], path: str, text: str | None, what: str) -> str | None:
    if text is None or text == files[path]:
        return None
    files[path] = text
    return f"{path}: {what}"


def _unused(files: dict[str, str], problem: Problem) -> str | None:
    name = re.match(r"'([\w$]+)' is .* never used", problem.message)
    if not name or not problem.rule.endswith("no-unused-vars"):
        return None
    text = files[problem.path]
    if (at := edits.position(text, problem.line, problem.column, name[1])) is None:
        return None
    if (without := edits.without_import(text, at, name[1])) is not None:
        return _edit(files, problem.path, without, f"removed the unused import {name[1]}")
    return _edit(files, problem.path, edits.disused(text, at, name[1]), f"{name[1]} is unused")


def _constant(files: dict[str, str], problem: Problem) -> str | None:
    name = re.match(r"'([\w$]+)' is never reassigned", problem.message)
    if not name or problem.rule != "prefer-const":
        return None
    text = edits.with_const(files[problem.path], problem.line, name[1])
    return _edit(files, problem.path, text, f"made {name[1]} a const")


def _optional_prop(files: dict[str, str], problem: Problem) -> str | None:
    """Make a component accept a prop that it is given, or do without one that it is not."""
    said = f"{problem.message} {problem.detail}"
    if not (prop := _NO_PROP.search(said) or _OWED_PROP.search(said)):
        return None
    text = files[problem.path]
    at = edits.position(text, problem.line, problem.column, "")
    if at is None or not (component := edits.enclosing_tag(text, at)):
        return None
    owners = [path for path, source in files.items() if edits.props_of(source, component)]
    if len(owners) != 1:
        return None
    kind = edits.attribute_type(text[at:], prop[1]) if prop.re is _NO_PROP else None
    changed = edits.with_optional_prop(files[owners[0]], component, prop[1], kind)
    return _edit(files, owners[0], changed, f"made {prop[1]} an optional prop of {component}")


def _package(files: dict[str, str], problem: Problem) -> str | None:
    found = _NO_MODULE.search(problem.message) or _NO_TYPES.search(problem.message)
    if not found or not re.search(f"[\"']{re.escape(found[1])}[\"']", files[problem.path]):
        return None
    name = "/".join(found[1].split("/")[: 2 if found[1].startswith("@") else 1])
    # `lib/posts` or `@lib/posts` is a wrong path to the project's own file, not a package.
    tops = {re.split(r"[/.]", path)[0] for path in files}
    if name.removeprefix("@").partition("/")[0] in {*tops, "src"}:
        return None
    if found.re is _NO_TYPES:
        name = f"@types/{name.removeprefix('@').replace('/', '__')}"
    return f"added the package {name}" if packages.add(files, [name]) else None


def _type_import(files: dict[str, str], problem: Problem) -> str | None:
    if not (name := _NO_NAME.search(problem.message)):
        return None
    text, home = files[problem.path], _home_of(files, name[1])
    if not home or (line := f'import type {{ {name[1]} }} from "{home}";') in text:
        return None
    return _edit(files, problem.path, edits.with_import(text, line), f"imported the type {name[1]}")


def _home_of(files: Mapping[str, str], name: str) -> str | None:
    export = re.compile(rf"^export (type|interface) {name}\b", re.M)
    homes = [path for path in files if path.endswith(SOURCES) and export.search(files[path])]
    return f"@/{homes[0].rpartition('.')[0]}" if len(homes) == 1 else _TYPE_HOMES.get(name)


def _use_client(files: dict[str, str], problem: Problem) -> str | None:
    return _to_client(files, problem.path) if _CLIENT_ONLY.search(problem.message) else None


_IN_PLACE: tuple[Fix, ...] = (_unused, _constant, _optional_prop)
_ANYWHERE: tuple[Fix, ...] = (_package, _type_import, _use_client)

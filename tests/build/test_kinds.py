"""The built-in kinds' sanitisers and mechanical fixes.

Each `faults/NAME.N.log` is what the real toolchain printed for `faults/NAME.txt` in round N, after
the fixes of the earlier rounds.
"""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandsmith.core import RegistryAccess
from sandsmith.plugins.projects.nextjs import NextJs
from sandsmith.plugins.projects.python import PythonPackage
from sandsmith.workflows.build.blocks import parse_blocks
from sandsmith.workflows.build.credentials import Credentials

FAULTS = Path(__file__).with_name("faults")
NEXT, PYTHON = NextJs(None), PythonPackage(None)


def skeleton(kind):
    made = {"package.json": '{"dependencies": {"next": "16.4.3"}}', "next.config.ts": "export {};"}
    files = made if kind is NEXT else {}
    kind.furnish(files, "faulty")
    return files


def faulty(name, kind=NEXT):
    changes = parse_blocks((FAULTS / f"{name}.txt").read_text()).changes
    files = {path: text for path, text in (skeleton(kind) | changes).items() if text is not None}
    kind.sanitise(files, skeleton(kind))
    return files


def log(name):
    return (FAULTS / f"{name}.log").read_text()


def mended(name, rounds=1, kind=NEXT):
    files = faulty(name, kind)
    for number in range(1, rounds + 1):
        assert kind.errors(log(f"{name}.{number}"))
        assert kind.mend(files, log(f"{name}.{number}"))
    return files


def test_unused_imports_and_variables_and_let():
    files = mended("code")
    assert files["lib/stock.ts"].splitlines() == [
        'import { join } from "node:path";',
        "",
        "export function total(products: Product[], _currency: string) {",
        "  const _started = Date.now();",
        '  const names = products.map(({ name }, _index) => join("é😀", name));',
        "  return names.length;",
        "}",
    ]
    assert files["components/Counter.tsx"].startswith('import { useState } from "react";')
    assert "({ start, step: _step }" in files["components/Counter.tsx"]


def test_a_missing_package_type_imports_and_optional_props():
    files = mended("code", 2)
    assert NEXT.packages(files) == {"clsx": "latest", "next": "16.4.3"}
    assert files["lib/stock.ts"].startswith('import type { Product } from "@/lib/types";')
    assert files["app/page.tsx"].startswith('import type { Metadata } from "next";')
    assert files["components/Card.tsx"].startswith('import type { ReactNode } from "react";')
    assert "note?: string;" in files["components/Card.tsx"]
    assert "step?: number; label?: string; }" in files["components/Counter.tsx"]


def test_use_client_goes_only_where_the_hook_is():
    files = mended("code", 3)
    assert [p for p in files if files[p].startswith('"use client";')] == ["components/Counter.tsx"]


def test_use_client_for_an_event_handler():
    assert mended("handler")["app/page.tsx"].startswith('"use client";')


def test_a_missing_root_layout():
    assert "<html" in mended("layout")["app/layout.tsx"]


def test_the_wrong_name_for_the_config():
    files = mended("config")
    assert {p: files[p] for p in files if "next.config" in p} == {
        "next.config.ts": "export default { reactStrictMode: true };\n"
    }


def test_an_invented_version():
    assert NEXT.blames_project(log("version.1"))
    assert NEXT.packages(mended("version"))["clsx"] == "latest"


def test_python_imports_and_a_missing_package():
    files = mended("python", 2, PYTHON)
    assert files["src/faulty/__init__.py"] == ""
    assert files["src/faulty/load.py"].splitlines()[:6] == [
        '"""Loads settings."""',
        "import re",
        "from pathlib import Path",
        "",
        "from typing import Any",
        "",
    ]
    assert PYTHON.packages(files) == {"pyyaml": ""}


@pytest.mark.parametrize("module", ["@/lib/x", "./x", "lib/stock", "@lib/stock", "fs", "a b"])
def test_a_wrong_path_is_not_taken_for_a_package(module):
    files = faulty("code")
    files["components/Card.tsx"] = files["components/Card.tsx"].replace("clsx", module)
    NEXT.mend(files, log("code.2").replace("clsx", module))
    assert NEXT.packages(files) == {"next": "16.4.3"}


@settings(max_examples=20)
@given(st.data())
def test_a_log_that_does_not_fit_the_files_breaks_nothing(data):
    lines = [line for file in sorted(FAULTS.glob("*.log")) for line in log(file.stem).split("\n")]
    start, length = data.draw(st.integers(0, len(lines))), data.draw(st.integers(0, 400))
    for kind, name in ((NEXT, "code"), (PYTHON, "python")):
        files = faulty(name, kind)
        files |= {p: text[:length] for p, text in files.items() if p not in kind.dependency_files}
        kind.mend(files, "\n".join(lines[start:]))
        assert files.keys() == faulty(name, kind).keys()


def test_package_json_keeps_only_packages_from_the_registry():
    elsewhere = ["file:..", "a/b", "https://example.org/a", "npm:b@1", "git+ssh://a", "1.0.0-a.tgz"]
    wanted = {f"p{n}": version for n, version in enumerate(elsewhere)}
    wanted |= {"next": "1.0.0", "zod": "^3.1 || 4.x", "--force": "1"}
    written = {"dependencies": wanted, "scripts": {"postinstall": "x"}, "pnpm": {"overrides": {}}}
    files = {"package.json": json.dumps(written)}
    assert len(NEXT.sanitise(files, skeleton(NEXT))) == 7
    kept = {"dependencies": {"next": "16.4.3", "zod": "^3.1 || 4.x"}}
    assert json.loads(files["package.json"]) == json.loads(skeleton(NEXT)["package.json"]) | kept


def test_pyproject_keeps_only_packages_from_the_registry():
    wanted = ["attrs >= 23", "-e .", "a @ https://example.org/a", "a.whl", "json", "../a"]
    written = f"[project]\ndependencies = {wanted}\n[tool.ruff]\nexclude = ['src']"
    files = {"pyproject.toml": written}
    PYTHON.sanitise(files, skeleton(PYTHON))
    assert "exclude" not in files["pyproject.toml"]
    assert PYTHON.install(files, RegistryAccess())[-1].argv[-2:] == [
        "--only-binary=:all:",
        "attrs>=23",
    ]


@pytest.mark.parametrize("kind", [NEXT, PYTHON], ids=["nextjs", "python"])
@pytest.mark.parametrize(
    "text", ["", "[]", "project = 1", '{"dependencies": 1}', "[project]\nscripts=1"]
)
def test_a_broken_list_of_packages_is_restored(kind, text):
    files = {kind.dependency_files[0]: text}
    assert kind.sanitise(files, skeleton(kind))
    assert files.items() <= skeleton(kind).items()


def test_web_fonts_are_replaced():
    files = skeleton(NEXT) | {
        "app/a.tsx": "import {\n  Inter,\n  Lora as Serif,\n} from 'next/font/google'\nSerif({});",
        "app/a.css": "@import url('https://fonts.example.org/css?w=400;700');\nbody {}",
    }
    NEXT.sanitise(files, skeleton(NEXT))
    assert [line[:12] for line in files["app/a.tsx"].split("\n")] == [
        "const Inter ",
        "const Serif ",
        "Serif({});",
    ]
    assert files["app/a.css"] == "body {}"


def test_credentials_are_known_in_each_form_and_a_short_one_only_in_context():
    known = Credentials(["https://me:long%2Fsecret@host/", "http://a:cat@proxy", None])
    text = "long/secret bWU6bG9uZy9zZWNyZXQ= http://a:cat@proxy cat"
    assert known.hide(text) == "[hidden] [hidden] http://proxy cat"
    assert known.blank(text.encode()) == b"x" * 11 + b" " + b"x" * 20 + b" http://xxxxx@proxy cat"

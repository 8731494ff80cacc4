"""What is changed in the output of create-next-app, and in what a model adds to it."""

import json
import re
from collections.abc import Mapping
from functools import partial

from sandsmith.plugins.projects.nextjs import packages

LAYOUT = "app/layout.tsx"
CONFIG = "next.config.ts"
SOURCES = (".ts", ".tsx", ".js", ".jsx", ".mjs")

ROOT_LAYOUT = """\
import type { ReactNode } from "react";

export default function RootLayout({ children }: { children: ReactNode }) {
  return (
    <html lang="en">
      <body>{children}</body>
    </html>
  );
}
"""
_ESLINT = """\
import { defineConfig, globalIgnores } from "eslint/config";
import nextVitals from "eslint-config-next/core-web-vitals";
import nextTs from "eslint-config-next/typescript";

export default defineConfig([
  ...nextVitals,
  ...nextTs,
  {
    rules: {
      "@typescript-eslint/no-unused-vars": [
        "error",
        { argsIgnorePattern: "^_", varsIgnorePattern: "^_", caughtErrors: "none" },
      ],
      "react/no-unescaped-entities": "off",
    },
  },
  globalIgnores([".next/**", "out/**", "build/**", "next-env.d.ts"]),
]);
"""
_README = "# {name}\n\n```sh\npnpm install\npnpm dev\n```\n"
_FONT_IMPORT = re.compile(r"""import\s*\{([\w\s,]*)\}\s*from\s*["']next/font/google["'];?""")
_FONT_STYLE = re.compile(r"""^@import [^\n]{0,12}https?://fonts\.[^\n]*["')];[ \t]*\n?""", re.M)
_SYSTEM_FONT = 'const {} = (_options?: object) => ({{ className: "", variable: "", style: {{}} }});'


def furnish(files: dict[str, str], name: str, pnpm: str) -> None:
    manifest = json.loads(files[packages.FILE])
    packages.save(files, {**manifest, "name": name, "packageManager": f"pnpm@{pnpm}"})
    # The placeholder page would answer for one that was never written. Next.js rewrites the other.
    for path in ("app/page.tsx", "next-env.d.ts", "pnpm-workspace.yaml", "AGENTS.md", "CLAUDE.md"):
        files.pop(path, None)
    files |= {LAYOUT: ROOT_LAYOUT, "eslint.config.mjs": _ESLINT}
    files["README.md"] = _README.format(name=name)


def sanitise(files: dict[str, str], skeleton: Mapping[str, str]) -> list[str]:
    notes = packages.rebuild(files, skeleton)
    for path, text in list(files.items()):
        if path.endswith(SOURCES):
            files[path] = _FONT_IMPORT.sub(partial(_system_fonts, path), text)
        elif path.endswith(".css"):
            files[path] = _FONT_STYLE.sub("", text)
        if files[path] != text:
            notes.append(f"replaced the web fonts in {path} with the system's")
    for path in (CONFIG, LAYOUT):  # the model's own, under another extension, would be ignored
        stem = path.rpartition(".")[0]
        rivals = [other for other in files if other != path and other.rpartition(".")[0] == stem]
        rivals = [other for other in rivals if not other.endswith(".css")]
        if rivals and path in skeleton and files.get(path) == skeleton[path]:
            del files[path]
            notes.append(f"dropped the skeleton's {path} in favour of {rivals[0]}")
    return notes


def _system_fonts(path: str, found: re.Match[str]) -> str:
    names = [entry.split()[-1] for entry in found[1].split(",") if entry.strip()]
    stubs = "\n".join(_SYSTEM_FONT.format(name) for name in names)
    return stubs if path.endswith((".ts", ".tsx")) else stubs.replace("?: object", "")

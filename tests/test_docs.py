"""Runs or checks the code blocks of the README and the docs. See docs/reference/conformance.md."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from textwrap import dedent

import pytest
import yaml
from typer.main import get_command

from sandsmith.cli import build
from sandsmith.core import ConfigError
from sandsmith.core.config.loading import validate
from sandsmith.core.config.schema import Config

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^( *)(`{3,})(\w*)([^\n]*)\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
MARKERS = ("docker", "real_model", "slow")
SHELLS = ("sh", "bash", "console")


@dataclass(frozen=True)
class Block:
    where: str
    language: str
    words: dict
    text: str

    @property
    def marker(self):
        return next((word for word in MARKERS if word in self.words), None)

    @property
    def runs(self):
        if self.language in SHELLS:
            return "run" in self.words
        return self.language == "python" and not {"norun", "file", "from"} & self.words.keys()


def blocks_of(text, name):
    return [
        Block(
            f"{name}:{text.count(chr(10), 0, found.start()) + 1}",
            found[3],
            dict(word.partition("=")[::2] for word in found[4].split()),
            dedent(found[5]),
        )
        for found in FENCE.finditer(text)
    ]


PAGES = {
    str(page.relative_to(ROOT)): blocks_of(page.read_text(), page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


def check_block(block):
    unknown = block.words.keys() - {"run", "norun", "file", "from", *MARKERS}
    assert not unknown, f"unknown words after the language: {unknown}"
    if source := block.words.get("from"):
        assert unindented(block.text) in unindented((ROOT / source).read_text()), f"not in {source}"
    elif block.language == "python":
        check_imports(block.text)
    elif block.language == "yaml" and "norun" not in block.words:
        settings = yaml.safe_load(block.text)
        if isinstance(settings, dict) and settings.keys() & Config.model_fields.keys():
            validate(Config, settings)
    elif block.language in SHELLS:
        for line in block.text.replace("\\\n", " ").splitlines():
            if command := re.match(r"(?:\$ )?(?:\w+=\S* +)*sandsmith (.*)", line.strip()):
                check_command(command[1])


def unindented(text):
    return "\n".join(line.strip() for line in text.splitlines())


def check_imports(text):
    tree = compile(text, "block", "exec", ast.PyCF_ONLY_AST | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "sandsmith":
            for alias in node.names:
                assert hasattr(import_module(node.module), alias.name), f"no {alias.name}"


def check_command(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    command = get_command(build())
    try:
        words = list(lexer)
    except ValueError:  # a quoted argument goes on over the next lines
        words = re.split("['\"]", line)[0].split()
    for word in words:
        if word and set(word) <= set("|&;<>"):
            return
        if re.match(r"--?[a-z]", word):
            flags = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}
            assert word.partition("=")[0] in {*flags, "-h", "--help"}, f"no flag {word}: {line}"
        elif hasattr(command, "commands"):
            assert word in command.commands, f"no command '{word}': {line}"
            command = command.commands[word]


def run_blocks(blocks, marker, folder):
    """Run a page's unmarked blocks, and those with this marker, in order and in one process."""
    steps = ["import pathlib as _pathlib, subprocess as _subprocess"]
    for block in blocks:
        if name := block.words.get("file"):
            steps.append(f"_pathlib.Path({name!r}).parent.mkdir(parents=True, exist_ok=True)")
            steps.append(f"_pathlib.Path({name!r}).write_text({block.text!r})")
        elif block.runs and block.marker in (None, marker):
            if block.language == "python":
                steps.append(f"exec(compile({block.text!r}, {block.where!r}, 'exec'))")
            else:
                steps.append(f"_subprocess.run(['bash', '-ec', {block.text!r}], check=True)")
    shutil.copytree(ROOT / "examples", folder / "examples")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(steps)],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def runs():
    for page, blocks in PAGES.items():
        for marker in dict.fromkeys(block.marker for block in blocks if block.runs):
            marks = [getattr(pytest.mark, marker or "slow")]  # each page starts a new Python
            yield pytest.param(page, marker, marks=marks, id=f"{page}-{marker or 'plain'}")


@pytest.mark.parametrize("block", [b for p in PAGES.values() for b in p], ids=lambda b: b.where)
def test_the_block_agrees_with_the_code(block):
    check_block(block)


@pytest.mark.parametrize(("page", "marker"), list(runs()))
def test_the_page_runs(page, marker, tmp_path, monkeypatch):
    if marker == "docker":  # the test engine has a base image of its own, and no registry
        options = os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"]
        monkeypatch.setenv("SANDSMITH_SANDBOX__BACKENDS__DOCKER", options)
    run_blocks(PAGES[page], marker, tmp_path)


@pytest.mark.parametrize(
    "wrong",
    [
        "sh\nsandsmith plugin",
        "console\n$ sandsmith plugins \\\n  --jsn",
        "yaml\nsandbox: {mod: docker}",
        "python norun\nfrom sandsmith.core import Nothing",
        "python from=pyproject.toml\nnot there",
        "python nrun\npass",
    ],
)
def test_a_wrong_block_is_noticed(wrong):
    (block,) = blocks_of(f"```{wrong}\n```\n", "page")
    with pytest.raises((AssertionError, ConfigError)):
        check_block(block)


def test_a_block_that_fails_is_noticed_with_its_place(tmp_path):
    page = "```text file=a/b\n0\n```\n```python\nx = int(open('a/b').read())\n```\n"
    with pytest.raises(AssertionError, match=r"(?s)page:7.*ZeroDivisionError"):
        run_blocks(blocks_of(f"{page}```python\n1 / x\n```\n", "page"), None, tmp_path)


def anchors(text):
    headings = re.findall(r"^#+ (.+)$", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", FENCE.sub("", page.read_text()))
    for path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target.read_text())):
            yield f"{path}#{anchor}"


@pytest.mark.parametrize("page", [*PAGES, "CONTRIBUTING.md"])
def test_the_links_lead_somewhere(page):
    assert list(broken_links(ROOT / page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `b`\n[1](#a-b) [2](a.md#c) [3](d.md) [4](https://example.org)\n")
    assert list(broken_links(page)) == ["a.md#c", "d.md#"]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page != "README.md" and f"]({page}" not in readme] == []

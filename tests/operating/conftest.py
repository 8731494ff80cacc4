import json
from pathlib import Path
from textwrap import dedent

import pytest
from typer.testing import CliRunner

from sandsmith.cli import build
from tests.plugins.conftest import install

__all__ = ["install"]

MEAN = {"operation": "aggregate", "metrics": ["mean of height"], "group_by": ["plot"]}


@pytest.fixture
def cli():
    return lambda *words: CliRunner().invoke(build(), list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def configure():
    """Write `sandsmith.yaml`."""
    return lambda text: Path("sandsmith.yaml").write_text(dedent(text))


@pytest.fixture
def question():
    """The arguments of an `ask` command that a scripted model answers with a recipe."""
    Path("trees.csv").write_text("plot,height\nnorth,2\nnorth,4\nsouth,9\n")
    Path("replies.json").write_text(json.dumps([MEAN]))
    return ["ask", "Mean height by plot", "trees.csv", "--model", "scripted:replies.json"]

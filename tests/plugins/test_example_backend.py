import ast
from pathlib import Path

import sandsmith.core

SOURCE = Path(__file__).parents[2] / "examples/sandsmith-bubblewrap/sandsmith_bubblewrap.py"


def test_it_is_short_and_uses_only_public_names():
    text = SOURCE.read_text()
    assert len(text.splitlines()) < 80
    nodes = list(ast.walk(ast.parse(text)))
    ours = [n for n in nodes if isinstance(n, ast.ImportFrom) and "sandsmith" in n.module]
    assert [node.module for node in ours] == ["sandsmith.core"]
    assert {alias.name for alias in ours[0].names} <= set(sandsmith.core.__all__)
    assert not [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.attr.startswith("_")]

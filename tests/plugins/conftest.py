import importlib
import sys
from textwrap import dedent

import pytest
from typer.testing import CliRunner

from sandsmith.cli import build


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a plugin package where Python finds it, as an installer would."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    modules = []

    def install(name, source=None):
        module = f"sandsmith_{name.replace('-', '_')}"
        modules.append(module)
        if source is not None:
            (site / f"{module}.py").write_text(f"from sandsmith.core import *\n{dedent(source)}")
        info = site / f"{module}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: sandsmith-{name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[sandsmith]\n{name} = {module}\n")
        importlib.invalidate_caches()

    yield install
    for loaded in [name for name in sys.modules if name.partition(".")[0] in modules]:
        del sys.modules[loaded]


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(build(), list(map(str, arguments)))

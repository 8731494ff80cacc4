import pytest

from sandsmith.core import Factory
from sandsmith.plugins import builtin
from sandsmith.workflows.build import graph
from tests.build.toy import Toy
from tests.workflow_support import rig

__all__ = ["rig"]


@pytest.fixture
def toy_plugin(monkeypatch):
    """Announce the `toy` kind through the hook, to applications made from now on."""
    kinds = {**builtin.sandsmith_project_kinds(), "toy": Factory(Toy)}
    monkeypatch.setattr(builtin, "sandsmith_project_kinds", builtin.hookimpl(lambda: kinds))


@pytest.fixture
def make(rig):
    def made(replies, kind=None, saver=None, validator=None, **settings):
        kind = kind or Toy()
        rig.project_kind = lambda name: kind
        return rig.graph(graph, replies, saver, validator, build={"kind": "toy", **settings})

    yield made
    assert rig.open == 0

import pytest

from sandsmith.core import Factory
from sandsmith.plugins import builtin
from tests.build.toy import Toy
from tests.workflow_support import rig

__all__ = ["rig"]


@pytest.fixture
def toy_plugin(monkeypatch):
    """Announce the `toy` kind through the hook, to applications made from now on."""
    kinds = {**builtin.sandsmith_project_kinds(), "toy": Factory(Toy)}
    monkeypatch.setattr(builtin, "sandsmith_project_kinds", builtin.hookimpl(lambda: kinds))

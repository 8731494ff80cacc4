import json
import runpy

from sandsmith.app import shortcuts
from sandsmith.app.graphs import WORKFLOWS
from tests.integrations.lakes import REPOSITORY


def test_langgraph_json_names_every_workflow(app, monkeypatch):
    monkeypatch.setattr(shortcuts, "_app", lambda: app)
    graphs = json.loads((REPOSITORY / "langgraph.json").read_text())["graphs"]
    assert set(graphs) == set(WORKFLOWS)
    for name, target in graphs.items():
        module, _, variable = target.partition(":")
        assert runpy.run_module(module)[variable].name == name

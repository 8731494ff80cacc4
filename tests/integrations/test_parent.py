import asyncio
import copy
import dataclasses
import operator
import runpy
from pathlib import Path
from typing import Annotated, Any, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from pydantic import BaseModel, ConfigDict, create_model

from sandsmith.app import shortcuts
from sandsmith.core import InputError
from sandsmith.integrations.parent import apply_child_output, build_child_input, tool_generator_node
from tests.integrations.lakes import AVERAGE, MEAN_DEPTHS, REPOSITORY, numbers

LISTS = ("tool_transcript", "artifact_log", "errors", "warnings")
STEP = {"tool": "earlier", "args": {}, "output": "x"}
EARLIER = {
    "tool_transcript": [STEP],
    "artifact_log": ["old.png"],
    "errors": ["old error"],
    "warnings": ["old warning"],
    "capability_gap": {"component": "stale"},
    "final_artifacts": {"report": "kept"},
}


def without_duplicates(old, new):
    return old + [entry for entry in new if entry not in old]


def in_place(old, new):
    old.extend(new)
    return old


REDUCERS = {
    "none": None,
    "append": operator.add,
    "unique": without_duplicates,
    "in-place": in_place,
    "replace": lambda old, new: new,
}


def state_class(kind, reducer):
    listed = Annotated[list, REDUCERS[reducer]] if REDUCERS[reducer] else list
    fields = {
        "instruction": str,
        "dataset_path": str,
        **dict.fromkeys(LISTS, listed),
        "capability_gap": dict | None,
        "final_artifacts": Annotated[dict, operator.or_] if reducer == "append" else dict,
    }
    if kind == "dict":
        return TypedDict("Parent", fields)
    if kind == "dataclass":
        return dataclasses.make_dataclass("Parent", fields.items())
    config = ConfigDict(extra="forbid", frozen=kind == "frozen")
    return create_model("Parent", __config__=config, **{k: (v, ...) for k, v in fields.items()})


def parent(schema, node, checkpointer=None):
    graph = StateGraph(schema).add_node("child", node).add_edge(START, "child")
    return graph.compile(checkpointer=checkpointer)


def start(path, question=AVERAGE):
    return {"instruction": question, "dataset_path": str(path), **copy.deepcopy(EARLIER)}


def test_a_strict_parent_gets_the_answer_and_a_gap_only_when_a_tool_is_made(app, lakes):
    strict, saver = state_class("pydantic", "append"), InMemorySaver()
    graph = parent(strict, tool_generator_node(app), saver)
    thread = {"configurable": {"thread_id": "1"}}

    first = strict(**graph.invoke(start(lakes), thread))
    assert numbers(first.final_artifacts["result"]) >= MEAN_DEPTHS
    assert first.final_artifacts["report"] == "kept"
    tool = first.final_artifacts["promoted_tool"]
    assert tool.keys() == {"name", "path", "registry_path", "output_path"}
    assert all(Path(tool[key]).is_file() for key in tool.keys() - {"name"})
    assert first.capability_gap.keys() == {"component", "extracted_intent", "reason"}
    assert first.errors == ["old error"]
    assert first.tool_transcript[0] == STEP
    assert all(step.keys() == STEP.keys() for step in first.tool_transcript)

    second = strict(**asyncio.run(graph.ainvoke({"instruction": AVERAGE}, thread)))
    assert second.capability_gap is None
    assert second.artifact_log[:3] == ["old.png", tool["path"], tool["output_path"]]
    assert len(second.artifact_log) == 4
    assert [step["tool"] for step in second.tool_transcript].count("read") == 1
    saved = {key for point in saver.list(None) for key in point.checkpoint["channel_values"]}
    assert not saved & {"job", "messages", "user_query", "projected_errors"}


@pytest.mark.parametrize("waiting", [False, True], ids=["invoke", "ainvoke"])
@pytest.mark.parametrize("saved", [False, True], ids=["unsaved", "saved"])
@pytest.mark.parametrize("reducer", ["none", "append", "unique"])
@pytest.mark.parametrize("kind", ["dict", "pydantic"])
def test_a_failure_arrives_once_and_nothing_is_lost(app, kind, reducer, saved, waiting):
    saver = InMemorySaver() if saved else None
    graph = parent(state_class(kind, reducer), tool_generator_node(app), saver)
    call = start("absent.csv"), {"configurable": {"thread_id": "1"}}
    end = asyncio.run(graph.ainvoke(*call)) if waiting else graph.invoke(*call)
    old, new = end["errors"]
    assert "absent.csv" in new
    assert end == {**start("absent.csv"), "errors": ["old error", new], "capability_gap": None}
    assert old == "old error"


@pytest.mark.parametrize("reducer", REDUCERS)
@pytest.mark.parametrize("kind", ["dict", "pydantic", "frozen", "dataclass"])
def test_a_node_of_ones_own_neither_loses_nor_doubles(kind, reducer):
    child = {
        "projected_tool_transcript": [STEP, {**STEP, "tool": "new"}],
        "projected_artifact_log": ["new.png", "old.png", "new.png"],
        "projected_errors": ["new error"],
        "projected_warnings": [],
        "projected_capability_gap": None,
        "projected_final_artifacts": {"result": 1},
        "messages": ["inner"],
    }
    graph = parent(state_class(kind, reducer), lambda state: apply_child_output(child, state))
    assert graph.invoke(start("a.csv")) == {
        **start("a.csv"),
        "tool_transcript": child["projected_tool_transcript"],
        "artifact_log": ["old.png", "new.png"],
        "errors": ["old error", "new error"],
        "capability_gap": None,
        "final_artifacts": {"report": "kept", "result": 1},
    }


@pytest.mark.parametrize("reducer", ["none", "append"])
@pytest.mark.parametrize("kind", ["dict", "pydantic"])
def test_a_failure_leaves_no_earlier_answer(app, kind, reducer):
    earlier = {"report": "kept", "result": 41.5, "promoted_tool": {"output_path": "old.json"}}
    graph = parent(state_class(kind, reducer), tool_generator_node(app))
    end = graph.invoke({**start("absent.csv"), "final_artifacts": earlier})
    assert end["final_artifacts"] == {"report": "kept", "result": None, "promoted_tool": None}


@given(*[st.lists(st.sampled_from("abc"), max_size=3)] * 2, st.sampled_from(["none", "append"]))
def test_errors_are_extended_even_when_they_repeat(old, new, reducer):
    def node(state):
        return apply_child_output({"projected_errors": new}, state)

    assert parent(state_class("dict", reducer), node).invoke({"errors": old})["errors"] == old + new


def test_a_sibling_in_the_same_step_keeps_its_entries(app):
    graph = StateGraph(state_class("dict", "append"))
    graph.add_node("a", lambda state: {"errors": ["sibling"]}).add_edge(START, "a")
    graph.add_node("b", tool_generator_node(app)).add_edge(START, "b")
    errors = graph.compile().invoke(start("absent.csv"))["errors"]
    assert (errors[:2], len(errors)) == (["old error", "sibling"], 3)


def test_outside_a_graph_the_state_is_changed_in_place():
    child = {"projected_errors": ["new"], "projected_final_artifacts": {"result": 1}}
    plain, strict = start("a.csv"), state_class("pydantic", "append")(**start("a.csv"))
    assert build_child_input(strict) == {"user_query": AVERAGE, "data_path": "a.csv"}
    assert apply_child_output(child, plain)["errors"] == plain["errors"] == ["old error", "new"]
    assert apply_child_output(child, strict)["errors"] == ["new"]
    assert strict.errors == ["old error", "new"]
    assert strict.final_artifacts == {"report": "kept", "result": 1}


class Renamed(BaseModel, extra="forbid"):
    task: str
    table: Path
    problems: list[str] = []
    outputs: dict[str, Any] | None = None


NAMES = {"instruction": "task", "dataset_path": "table", "final_artifacts": "outputs"}


def test_channels_can_have_other_names_or_be_absent(app, lakes):
    node = tool_generator_node(
        app, channels={**NAMES, "errors": "problems", "warnings": "problems"}
    )
    graph = parent(Renamed, node)
    assert numbers(graph.invoke({"task": AVERAGE, "table": lakes})["outputs"]) >= MEAN_DEPTHS
    failed = Renamed(**graph.invoke({"task": " ", "table": lakes, "problems": ["old"]}))
    assert failed.problems[0] == "old"
    assert "question is empty" in failed.problems[1]


def test_errors_with_nowhere_to_go_are_logged(app, caplog):
    parent(Renamed, tool_generator_node(app, channels=NAMES)).invoke({"task": "x", "table": "no"})
    assert "no `errors` channel" in caplog.text


@pytest.mark.parametrize(
    ("channels", "said"),
    [
        ({}, "no channel 'instruction'"),
        ({**NAMES, "errors": "problem"}, "Did you mean 'problems'"),
        ({"error": "problems"}, "Did you mean 'errors'"),
    ],
)
def test_a_wrong_channel_name_is_an_error(app, channels, said):
    with pytest.raises(InputError, match=said):
        parent(Renamed, tool_generator_node(app, channels=channels)).invoke(
            {"task": "x", "table": "absent.csv"}
        )


def test_the_example(app, lakes, monkeypatch, capsys):
    monkeypatch.setattr(shortcuts, "_app", lambda: app)
    main = runpy.run_path(REPOSITORY / "examples/parent_graph.py")["main"]
    main(AVERAGE, str(lakes))
    assert "Huron" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="absent"):
        main(AVERAGE, "absent.csv")

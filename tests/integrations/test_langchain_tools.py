import asyncio
import base64
import importlib
import runpy
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.utils.function_calling import convert_to_openai_tool

from sandsmith import SandsmithError
from sandsmith.app import shortcuts
from sandsmith.core import ConfigError, InputError, ServiceError
from sandsmith.integrations._replies import shortened
from sandsmith.integrations.langchain import python_tool, registry_tools
from tests.integrations.lakes import (
    AVERAGE,
    LAKES,
    MEAN_DEPTHS,
    MEAN_WIDTHS,
    REPOSITORY,
    numbers,
    parameter_for,
)


def on(thread):
    return {"configurable": {"thread_id": thread}}


def call(tool, config=None, **arguments):
    request = {"type": "tool_call", "id": "1", "name": tool.name, "args": arguments}
    return tool.invoke(request, config)


@pytest.fixture
def tool(app):
    with python_tool(app=app, max_characters=1000) as tool:
        yield tool


def test_the_model_sees_one_argument(tool):
    function = convert_to_openai_tool(tool)["function"]
    assert (function["name"], list(function["parameters"]["properties"])) == (
        "run_python",
        ["code"],
    )


def test_each_thread_has_its_own_lasting_sandbox(tool):
    tool.invoke("x = 1; open('note', 'w').write('a')", on("a"))
    assert "NameError" in tool.invoke("x", on("b"))
    assert "FileNotFoundError" in tool.invoke("open('note')")
    assert asyncio.run(tool.ainvoke("x + 1", on("a"))) == "2"


def test_closing_one_thread_leaves_the_others(tool):
    for thread in (1, 2):
        tool.invoke("x = 1", on(thread))
    box = tool._interpreters._open["thread 1"].box
    tool.close(1)
    assert not box._session.usable
    assert tool.invoke("x", on(2)) == "1"
    assert "NameError" in tool.invoke("x", on(1))


def test_parallel_first_calls_share_a_sandbox(tool):
    tool.batch([f"v{n} = {n}" for n in range(4)], on("a"))
    assert tool.invoke("v0 + v1 + v2 + v3", on("a")) == "6"


def test_an_idle_sandbox_is_closed_and_the_model_is_told(app):
    with python_tool(app=app, idle_seconds=0.05) as tool:
        assert tool.invoke("import time; time.sleep(0.2); x = 1; x") == "1"
        deadline = time.monotonic() + 30
        while tool._interpreters and time.monotonic() < deadline:
            time.sleep(0.02)
        reply = tool.invoke("x")
    assert "new sandbox" in reply
    assert "NameError" in reply


def test_the_sandbox_idle_longest_makes_room(app):
    with python_tool(app=app, max_sandboxes=2) as tool:
        for thread in "abac":
            tool.invoke("x = 1", on(thread))
        assert tool.invoke("x", on("a")) == "1"
        assert "new sandbox" in tool.invoke("x", on("b"))


def test_a_busy_sandbox_is_never_taken_and_a_call_can_be_cancelled(app):
    async def main():
        async with python_tool(app=app, max_sandboxes=1) as tool:
            await tool.ainvoke("import time; x = 1", on("a"))
            slow = asyncio.create_task(tool.ainvoke("time.sleep(60)", on("a")))
            while not tool._interpreters._open["thread a"].calls:
                await asyncio.sleep(0.01)
            with pytest.raises(ServiceError, match="busy"):
                await tool.ainvoke("1", on("b"))
            slow.cancel()
            return await asyncio.wait_for(tool.ainvoke("'free'", on("a")), 40)

    assert "'free'" in asyncio.run(main())


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("pass", "[No output. Status: ok, exit code 0.]"),
        ("raise SystemExit(3)", "exit code 3"),
        ("import os; os._exit(4)", "Status: killed, exit code 4. The interpreter restarted"),
        ("import sys; print('a'); print('b', file=sys.stderr); 'c'", "a\nb\n'c'"),
        ("display([1]); display([2])", "[1]\n[2]"),
        ("raise ValueError('\\ud800')", "ValueError"),
        ("print('x' * 99_999); 1 / 0", "ZeroDivisionError: division by zero\n[Status: error.]"),
    ],
)
def test_what_the_model_reads(tool, code, said):
    reply = tool.invoke(code)
    assert said in reply
    assert len(reply.encode()) <= 1000


def test_a_timeout_is_a_reply(app):
    with python_tool(app=app, timeout_seconds=0.2) as tool:
        assert "Stopped after 0.2 seconds" in tool.invoke("import time; time.sleep(20)")


def test_a_display_that_only_claims_to_be_an_image_is_no_figure(tool):
    code = "class A:\n  def _repr_png_(self): return {!r}\nA()"
    assert call(tool, code=code.format(b"<script>")).artifact["figures"] == []
    png = b"\x89PNG\r\n\x1a\n..."
    assert call(tool, code=code.format(png)).artifact["figures"] == [
        {"type": "image", "mime_type": "image/png", "base64": base64.b64encode(png).decode()}
    ]


@given(st.text(max_size=400), st.integers(60, 300))
def test_shortened_text_fits_and_keeps_both_ends(text, limit):
    short = shortened(text, limit)
    assert len(short) <= limit
    assert (short[:5], short[-5:]) == (text[:5], text[-5:])
    assert (short == text) == (len(text) <= limit)


def test_only_the_given_files_are_in_the_sandbox(app, lakes):
    with python_tool(app=app, files={"in/a.csv": lakes, "b": b"!"}) as tool:
        assert tool.invoke("open('in/a.csv').read() + open('b').read()") == repr(LAKES + "!")
        assert "FileNotFoundError" in tool.invoke(f"open({str(lakes)!r})")


@pytest.mark.parametrize(
    ("wrong", "error", "said"),
    [
        ({"timeout": 1}, ConfigError, "timeout_seconds"),
        ({"files": ["absent.csv"]}, InputError, "absent.csv"),
        ({"files": ["a/x", "b/x"]}, InputError, "same name"),
        ({"idle_seconds": 0}, InputError, "idle_seconds"),
        ({"max_characters": 5}, InputError, "max_characters"),
    ],
)
def test_wrong_settings_are_refused_at_once(app, wrong, error, said):
    with pytest.raises(error, match=said):
        python_tool(app=app, **wrong)


def test_active_tools_are_typed_and_stay_in_their_folder(app, lakes, tmp_path):
    assert registry_tools(app=app) == []
    name = app.ask(AVERAGE, lakes).tool.name
    (tool,) = registry_tools(app=app)
    schema = convert_to_openai_tool(tool)["function"]["parameters"]
    depth = parameter_for("depth", schema)
    assert (tool.name, schema["required"]) == (name, ["file_path"])
    assert schema["properties"][depth]["type"] == "string"

    reply = call(tool, file_path="lakes.csv", **{depth: "width"})
    assert numbers(reply.artifact["result"]) >= MEAN_WIDTHS
    assert "on all 4 rows" in reply.text
    for wrong in ({depth: "height"}, {depth: 3}, {"colour": "red"}):
        assert call(tool, file_path="lakes.csv", **wrong).status == "error"

    (tmp_path / "inner").mkdir()
    (confined,) = registry_tools("inner", app=app)
    assert "outside" in call(confined, file_path="../lakes.csv").text
    (bound,) = registry_tools(lakes, app=app)
    assert "file_path" not in bound.args
    assert all(str(mean) in asyncio.run(bound.ainvoke({})) for mean in MEAN_DEPTHS)


def test_the_react_example_verifies_itself(app, monkeypatch, capsys):
    monkeypatch.setattr(shortcuts, "_app", lambda: app)
    assert runpy.run_path(REPOSITORY / "examples/react_agent.py")["verify"](), capsys.readouterr()


@pytest.mark.parametrize(("extra", "module"), [("deepagents",) * 2, ("inspect", "inspect_ai")])
def test_a_missing_framework_names_its_extra(extra, module, monkeypatch):
    for name in [module, *(name for name in sys.modules if name.startswith(f"{module}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"sandsmith.integrations.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install 'sandsmith\[{extra}\]'") as caught:
        importlib.import_module(f"sandsmith.integrations.{extra}")
    assert isinstance(caught.value, SandsmithError)

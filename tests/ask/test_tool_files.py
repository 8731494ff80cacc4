"""Tools that are kept as files: importing them, and serving them from a read-only registry."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandsmith.app.tool_import import import_tools
from sandsmith.core import ConfigError, InputError
from sandsmith.core.config.schema import Config
from sandsmith.registry import Registry
from sandsmith.registry.tool_file import read_tool
from tests.ask.test_commands import cli
from tests.ask.test_registry import RELEASED, activate, spec
from tests.ask.test_reuse import NORM, RMS, RMS_PLAN, RMS_QUESTION, only

TALLEST = '''def run(df, column="height"):
    """The tallest tree."""
    return {"tallest": float(df[column].max())}
'''


def adopt(desk, *paths):
    files = desk.loop.call(import_tools(desk, [Path(path) for path in paths]))
    return {each.file.name: each.outcome for each in files}


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_ask_never_overwrites_a_tool_file_that_the_index_lacks(desk):
    path = Path(desk.ask("Mean height").tool.path)
    path.write_text(reviewed := f"{path.read_text()}\n# reviewed\n")
    shutil.rmtree(desk.home / "registry")
    again = desk.ask("Mean height")
    assert (again.status, path.read_text()) == ("answered", reviewed)
    assert "sandsmith tools import" in " ".join(again.warnings)


def test_a_file_that_arrives_during_a_run_is_kept(desk):
    draft = desk.registry.draft(spec(), "x = 1", "model:m", "q")
    theirs = desk.home / "tools/active/tool_v1.py"
    theirs.parent.mkdir()
    theirs.write_text(TALLEST)
    desk.registry.move(draft, "active")
    assert TALLEST.encode() in snapshot(theirs.parent).values()
    for paths in ([], [theirs.parent]):
        assert list(adopt(desk, *paths)) == [theirs.name]
    assert [tool.name for tool in desk.registry.tools()] == ["tool"]


def test_shipped_tools_answer_from_a_read_only_registry(desk, tmp_path):
    made = [desk.ask(RMS_QUESTION, RMS_PLAN, RMS, NORM), desk.ask("Mean height")]
    shutil.copytree(desk.home / "tools/active", "shipped")
    desk.home = tmp_path / "production"
    desk.configure()
    assert list(adopt(desk, "shipped").values()) == ["imported"] * 2
    assert list(adopt(desk, "shipped").values()) == ["unchanged"] * 2

    desk.configure(tools={"read_only": True})
    before = snapshot(desk.home)
    served = [desk.ask(RMS_QUESTION), desk.ask("Mean height")]
    assert [(a.result, a.trust, a.reused) for a in served] == [
        (a.result, a.trust, True) for a in made
    ]
    assert served[0].usage["model_calls"] == 0
    assert desk.run(made[0].tool.name).result == made[0].result
    declined = desk.ask("Median height")
    assert (declined.status, "tools.read_only" in declined.errors[0]) == ("declined", True)
    with pytest.raises(ConfigError, match="read-only"):
        adopt(desk, "shipped")
    shutil.rmtree(desk.home / "outputs")
    assert snapshot(desk.home) == before


def test_an_answer_is_kept_where_nothing_can_be_written(desk):
    first = desk.ask("Mean height")
    Path("file").touch()
    desk.configure(paths={"output_dir": "file/outputs"})
    ran = desk.run(first.tool.name)
    assert (ran.result, ran.output_path) == (first.result, None)
    assert "left no output file" in ran.warnings[0]


def test_a_home_without_write_permission_serves_its_tools(desk):
    first = desk.ask("Mean height")
    paths = [desk.home, *desk.home.rglob("*")]
    places = {"SANDSMITH_HOME": str(desk.home), "SANDSMITH_PATHS__SANDBOX_WORKSPACE": "boxes"}
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*as_a_user, sys.executable, "-m", "sandsmith", "tools", "run", first.tool.name]
    try:
        for path in paths:
            path.chmod(0o555)
        done = subprocess.run(
            [*command, "orchard.csv", "--json"],
            env={**os.environ, **places},
            capture_output=True,
            text=True,
        )
    finally:
        for path in paths:
            path.chmod(0o755)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    assert (answer["result"], answer["output_path"]) == (first.result, None)


def test_a_hand_written_file_becomes_a_tool(desk, trees):
    Path("Tallest tree.py").write_text(TALLEST)
    assert adopt(desk, "Tallest tree.py") == {"Tallest tree.py": "imported"}
    answer = desk.run("tallest_tree", column="girth")
    assert (answer.result, answer.trust) == ({"tallest": trees["girth"].max()}, "checked")


def test_files_of_the_first_release_are_imported(desk, trees):
    for stored in (RELEASED / "format-1/tools/active").iterdir():
        shutil.copy(stored, stored.stem)
    assert list(adopt(desk, ".").values()) == ["imported"] * 2
    assert only(desk.run("mean", column="girth")) == pytest.approx(trees["girth"].mean())
    again = desk.ask("What is the geometric mean of height?")
    assert (again.reused, again.usage["model_calls"]) == (True, 0)


def test_a_second_program_is_validated_too(desk):
    draft = desk.registry.draft(spec(), TALLEST, "model:m", "q")
    tool = desk.registry.move(draft, "active", report={"second_program": f"import os\n{TALLEST}"})
    shutil.rmtree(desk.home / "registry")
    assert adopt(desk) == {desk.registry.path(tool).name: "invalid"}


def test_a_recipe_that_was_edited_in_review_loses_its_trust(desk):
    first = desk.ask("Mean height").tool
    path = Path(first.path)
    path.write_text(f"{path.read_text()}\nREVIEWED = True\n")
    shutil.rmtree(desk.home / "registry")
    assert adopt(desk) == {path.name: "imported"}
    assert desk.run(first.name).trust == "checked"


def test_a_tool_that_a_colleague_retired_is_retired_here(desk):
    path = desk.registry.path(activate(desk.registry, code=TALLEST))
    retired = desk.home / "tools/retired" / path.name
    retired.parent.mkdir()
    shutil.copy(path, retired)  # as a kill during a move might leave it
    assert (adopt(desk), desk.statuses()) == ({path.name: "unchanged"}, ["active"])
    path.unlink()
    assert (adopt(desk), desk.statuses()) == ({path.name: "retired"}, ["retired"])
    assert (path.exists(), retired.exists()) == (False, True)


def pull(desk, source, status, move=Path.rename):
    target = desk.home / "tools" / status / source.name
    target.parent.mkdir(exist_ok=True)
    move(source, target)
    return target


def test_using_a_tool_before_the_import_does_not_undo_its_retirement(desk):
    tool = desk.ask("Mean height").tool
    retired = pull(desk, Path(tool.path), "retired")
    used = [desk.ask("Mean height"), desk.run(tool.name)]
    assert not Path(tool.path).exists()
    assert all("sandsmith tools import" in " ".join(answer.warnings) for answer in used)
    assert (adopt(desk), desk.statuses()) == ({retired.name: "retired"}, ["retired"])


def test_importing_a_retirement_leaves_the_colleagues_file_as_it_is(desk):
    retired = pull(desk, desk.registry.path(activate(desk.registry, code=TALLEST)), "retired")
    retired.write_text(retired.read_text().replace("max", "min"))
    before = snapshot(desk.home / "tools")
    assert adopt(desk) == {retired.name: "retired"}
    assert snapshot(desk.home / "tools") == before


@pytest.mark.parametrize(
    ("code", "outcome", "status"),
    [(TALLEST, "retired", "retired"), (TALLEST.replace("max", "min"), "conflict", "staged")],
    ids=["same code", "other code"],
)
def test_a_retirement_reaches_a_version_that_is_staged_here(desk, code, outcome, status):
    staged = desk.registry.move(desk.registry.draft(spec(), TALLEST, "model:m", "q"), "staged")
    retired = pull(desk, desk.registry.path(staged), "retired", shutil.copy)
    retired.write_text(retired.read_text().replace(TALLEST, code))
    assert (adopt(desk), desk.statuses()) == ({retired.name: outcome}, [status])
    assert desk.registry.path(staged).exists() == (status == "staged")


@pytest.mark.parametrize(
    ("here", "pulled"), [("active", "retired"), ("staged", "active"), ("retired", "active")]
)
def test_clean_leaves_the_files_that_a_pull_brought(desk, here, pulled):
    tool = desk.registry.move(desk.registry.draft(spec(), TALLEST, "model:m", "q"), here)
    theirs = pull(desk, desk.registry.path(tool), pulled)
    desk.registry.remove_drafts(timedelta(seconds=-5))
    assert desk.registry.edited_text(tool) is None
    assert list(snapshot(desk.home / "tools")) == [theirs]


def test_each_file_gets_its_own_outcome_and_none_is_changed(desk):
    files = {
        "one/a_v2.py": TALLEST,
        "one/b_v1.py": TALLEST,
        "two/a_v1.py": TALLEST,
        "two/a_v2.py": TALLEST.replace("max", "min"),
        "two/b_v2.py": TALLEST.replace("max", "min"),
        "two/blocked.py": f"import socket\n{TALLEST}",
        "two/no_default.py": "def run(df, n): ...",
        "two/no_run.py": "x = 1",
        "two/syntax.py": "def run(:",
        "two/newer_v1.py": f"# Sandsmith tool newer, version 1 (format 2)\n\n{TALLEST}",
        "two/damaged.py": f"# /// sandsmith\n# spec: [\n# ///\n{TALLEST}",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    adopt(desk, "one")
    outcomes = adopt(desk, "two")
    assert [outcomes.pop(name) for name in ("a_v1.py", "a_v2.py", "b_v2.py")] == [
        "superseded",
        "conflict",
        "imported",
    ]
    assert list(outcomes.values()) == ["invalid"] * 6
    assert [(t.name, t.version) for t in desk.registry.tools("active")] == [("a", 2), ("b", 2)]
    assert {name: Path(name).read_text() for name in files} == files
    with pytest.raises(InputError, match="absent"):
        adopt(desk, "absent")


@pytest.mark.parametrize("damage", [None, b"not a database" * 500])
def test_the_command_rebuilds_a_lost_or_damaged_index(damage):
    registry = Registry(Config())
    for code in (TALLEST, TALLEST.replace("max", "min")):
        activate(registry, code=code)
    before = [(t.name, t.version, t.status, t.spec, t.code) for t in registry.tools()]
    index = Path(".sandsmith/registry/tools.index.sqlite")
    index.unlink()
    if damage:
        index.write_bytes(damage)
        assert "sandsmith tools import" in cli("tools", "list").stderr
    result = cli("tools", "import", "--json")
    assert [each["outcome"] for each in json.loads(result.stdout)] == ["imported"] * 2
    assert [(t.name, t.version, t.status, t.spec, t.code) for t in registry.tools()] == before
    assert not damage or damage in snapshot(index.parent).values()
    Path("bad.py").touch()
    assert cli("tools", "import", "bad.py").exit_code == 1


@settings(max_examples=30)
@given(st.text(), st.text(), st.text())
def test_a_file_holds_its_tool_whatever_the_text(question, description, second):
    with tempfile.TemporaryDirectory() as home:
        registry = Registry(Config(home=home))
        described = spec().model_copy(update={"description": description})
        draft = registry.draft(described, "x = 1", "model:m", question)
        tool = registry.move(draft, "active", report={"second_program": f"#{second}"})
        read, content = read_tool(registry.path(tool))
        for key in ("spec", "code", "question", "origin", "second_program"):
            assert getattr(read, key) == getattr(tool, key)
        assert compile(content, "t", "exec").co_names == ("x",)

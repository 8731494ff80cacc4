import json
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandsmith.core import ConfigError
from sandsmith.core.config.schema import Config
from sandsmith.registry import Registry, ToolSpec

RELEASED = Path(__file__).with_name("stored")


def spec(signature="s", name="tool"):
    return ToolSpec(name=name, description="d", signature=signature, operation="o")


def activate(registry, signature="s", code="def run(df): ...", question="q"):
    tool = registry.draft(spec(signature), code, "model:m", question)
    return registry.move(registry.move(tool, "staged", trust="checked"), "active")


@pytest.fixture
def registry(tmp_path):
    return Registry(Config(home=tmp_path / "home"))


def test_a_promotion_reads_no_other_tools_record(registry, monkeypatch):
    for name in "abc":
        activate(registry, name)
    described, summary = [], registry.summary
    monkeypatch.setattr(registry, "summary", lambda tool: described.append(tool) or summary(tool))
    assert [activate(registry, "d")] == described
    assert json.loads(registry.listing.read_text())["tools"] == [*map(summary, registry.tools())]


MOVES = st.sampled_from(["draft", "staged", "active", "rejected", "retired"])


@settings(max_examples=25)
@given(st.lists(st.tuples(MOVES, st.integers(0, 3), st.text(max_size=12)), max_size=12))
def test_files_index_and_listing_always_agree(moves):
    with tempfile.TemporaryDirectory() as home:
        registry, made, retired = Registry(Config(home=home)), [], set()
        for status, n, question in moves:
            if status == "draft" or not made:
                made.append(registry.draft(spec(f"s{n % 2}"), f"x = {n}", "model:m", question))
            else:
                registry.move(made[n % len(made)], status)
            tools = registry.tools()
            assert set(Path(home).rglob("*.py")) == {registry.path(tool) for tool in tools}
            for tool in tools:
                assert registry.edited_text(tool) is None
                assert compile(registry.path(tool).read_bytes(), "t", "exec").co_names == ("x",)
            active = [tool.name for tool in tools if tool.status == "active"]
            assert len(active) == len(set(active))
            if registry.listing.exists() or active:
                assert [
                    t["name"] for t in json.loads(registry.listing.read_text())["tools"]
                ] == active
            assert retired <= (retired := {(t.name, t.version) for t in registry.tools("retired")})


def test_concurrent_equal_tools_become_one(registry):
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(lambda n: activate(registry, f"s{n % 2}"), range(8)))
    assert {(tool.name, tool.version, tool.status) for tool in made} == {
        ("tool", 1, "active"),
        ("tool_2", 1, "active"),
    }


def test_reading_creates_nothing(registry, tmp_path):
    assert registry.tools() == []
    assert not (tmp_path / "home").exists()


def test_only_old_drafts_are_cleaned(registry):
    activate(registry)
    draft = registry.draft(spec("other"), "", "model:m", "q")
    assert registry.remove_drafts(timedelta(days=1)) == 0
    assert registry.remove_drafts(timedelta(seconds=-5)) == 1
    assert not registry.path(draft).exists()
    assert [tool.status for tool in registry.tools()] == ["active"]


@pytest.mark.parametrize("fault", ["newer", "garbage"])
def test_an_index_that_cannot_be_read_is_refused_untouched(registry, fault):
    activate(registry)
    (index,) = registry.listing.parent.glob("*.sqlite")
    if fault == "newer":
        with closing(sqlite3.connect(index)) as connection:
            connection.execute("PRAGMA user_version = 99")
    else:
        index.write_bytes(b"not a database" * 100)
    before = index.read_bytes()
    with pytest.raises(ConfigError, match="Upgrade" if fault == "newer" else "not a database"):
        activate(registry, "other")
    assert index.read_bytes() == before


@pytest.mark.parametrize("stored", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_a_stored_registry_of_each_format_opens_and_runs(desk, trees, stored):
    """`stored/` is never regenerated. A new format adds a folder."""
    shutil.copytree(stored, desk.home)
    index = desk.registry.listing.with_name("tools.index.sqlite")
    with closing(sqlite3.connect(index)) as connection:
        connection.executescript(index.with_suffix(".sql").read_text())
    for path in desk.home.rglob("*.py.txt"):
        path.rename(path.with_suffix(""))
    assert all(desk.registry.edited_text(tool) is None for tool in desk.registry.tools())
    assert len(desk.registry.runs("mean")) == 1
    assert desk.run("mean", column="girth").result == {
        "mean_girth": pytest.approx(trees["girth"].mean())
    }
    again = desk.ask("What is the geometric mean of height?")
    assert (again.reused, again.usage["model_calls"]) == (True, 0)
    recipe = desk.ask("Mean girth")
    assert (recipe.reused, recipe.tool.name, recipe.trust) == (True, "mean", "recipe")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("rejected", "x"), ("staged", "x")),
        (("staged", "mended"), ("rejected", "broken")),
        (("staged", "mended"), ("staged", "otherwise")),
    ],
)
def test_runs_that_share_a_draft_keep_their_own_outcomes(registry, first, second):
    draft = registry.draft(spec(), "x", "model:m", "q")
    moved = [registry.move(draft, status, code=code) for status, code in (first, second)]
    assert [(tool.status, tool.code) for tool in moved] == [first, second]
    assert registry.tools() == moved
    assert all(registry.path(tool).read_text().endswith(tool.code) for tool in moved)


def test_a_tool_for_another_value_does_not_retire_the_first(registry):
    for limit in (50, 60):
        asked = spec().model_copy(update={"slots": [(limit, None)]})
        tool = registry.draft(asked, f"x = {limit}", "model:m", "q")
        registry.move(registry.move(tool, "staged", trust="checked"), "active")
    assert [tool.status for tool in registry.tools()] == ["active", "active"]


def test_an_index_whose_first_write_failed_is_read_without_writing(registry):
    registry.listing.parent.mkdir(parents=True)
    (index := registry.listing.with_name("tools.index.sqlite")).touch()
    assert (registry.tools(), index.stat().st_size) == ([], 0)
    assert activate(registry).status == "active"


def test_clean_removes_only_the_leftovers_that_cannot_be_a_persons(registry, monkeypatch):
    first = activate(registry)
    second = registry.move(registry.draft(spec(), "x = 2", "model:m", "q"), "staged")
    folder, listing = registry.path(first).parent, Registry._write_listing

    def then_fail(self, index):
        listing(self, index)
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Registry, "_write_listing", then_fail)
        with pytest.raises(ConfigError, match="full"):
            registry.move(second, "active")
    (folder / ".0123456789abcdef.partial").touch()
    folder.with_name("rejected").mkdir()
    shutil.copy(registry.path(second), folder.with_name("rejected"))
    own = {
        folder / "notes_v1.py": "x = 1",
        folder.with_name("staged") / "tool_v1.py": first.text() + "1",
    }
    for path, text in own.items():
        path.write_text(text)
    files = set(folder.parent.glob("*/*"))
    registry.remove_drafts(timedelta(days=1))
    assert set(folder.parent.glob("*/*")) == files
    assert [tool["version"] for tool in json.loads(registry.listing.read_text())["tools"]] == [1]
    registry.remove_drafts(timedelta(seconds=-5))
    # A pull could have brought these two, just as the failed promotion did.
    copies = {folder / "tool_v2.py", folder.with_name("retired") / "tool_v1.py"}
    assert set(folder.parent.glob("*/*")) == {*map(registry.path, (first, second)), *own, *copies}

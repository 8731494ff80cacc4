"""The graph's logic, with scripted replies and a toy toolchain in the real sandbox."""

import asyncio
import os
import shlex
import socket
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from sandsmith.core import CodePolicy, ConfigError, Health, InputError, ServiceError
from sandsmith.core.config.llm import Price
from sandsmith.models.scripted import Scripted
from tests.build.toy import Toy, blocks, fixed, planned, verdict
from tests.workflow_support import prompts

GIVEN = {"spec": "A toy.", "project_dir": "out"}
THREAD = {"configurable": {"thread_id": "1"}}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def story(end):
    return [(each["generation"], each["reached"], each["action"]) for each in end["attempts"]]


def tree(folder="out"):
    paths = (path for path in Path(folder).rglob("*") if ".sandsmith-logs" not in path.parts)
    return {str(p.relative_to(folder)): p.read_text() for p in paths if not p.is_dir()}


def test_a_mechanical_fix_comes_first_and_a_patch_touches_only_the_named_files(make, rig):
    replies = planned(
        "src/a", "src/b", "src/extra", libraries=["left-pad", "toy"], remove=["src/extra"]
    )
    replies += [blocks(a="TYPO", b="FLAW"), verdict("fix", "b"), blocks(b="good", a="meddling")]
    built = make(replies)
    rig._model.models[0].price = Price(input=1e6, output=0)
    with prompts() as sent:
        end = built.invoke(GIVEN)
    assert story(end) == [(1, "build", "mechanical"), (1, "test", "fix"), (1, "passed", None)]
    needs = dict.fromkeys(("needs.txt", "needs.lock"), "base\nleft-pad\n")
    assert (end["status"], tree()) == ("done", {"src/a": "word\n", "src/b": "good\n", **needs})
    assert end["added_packages"] == {"left-pad": "1"}
    assert end["warnings"] == ["The path 'src/a' was refused: it was not asked for."]
    assert "src/extra" not in sent[3]
    assert all("src/b:1:FLAW" in prompt for prompt in sent[4:])
    assert [step["name"] for step in end["steps"]].count("install") == 1
    asked = [step["name"] for step in end["steps"] if step["tokens_per_second"]]
    assert asked == ["policy", "manifest", "review", "generate", "diagnose", "patch"]
    assert end["usage"]["cost"] == end["usage"]["input_tokens"] > 0


@pytest.mark.parametrize(
    ("middle", "settings", "reason"),
    [
        (fixed(a="moved\nBUG one"), {}, "The same error came back."),
        ([*fixed(a="BUG two"), *fixed(a="BUG three")], {}, "src/a was patched twice without"),
        ([verdict("regenerate", why="Wrong design.")], {}, "Wrong design."),
        slow(fixed(a="BUG one"), {}, "The fix changed nothing."),
        slow(fixed(a="BUG two"), {"fixes": 1}, "No fix is left (1 allowed)."),
        slow(["No idea.", "None."], {}, "The model gave no usable diagnosis."),
    ],
)
def test_regeneration_starts_afresh_and_is_told_what_failed(make, middle, settings, reason):
    replies = [*planned(), blocks(a="BUG one"), *middle, *planned("src/new"), blocks(new="good")]
    with prompts() as sent:
        end = make(replies, **settings).invoke(GIVEN)
    assert story(end)[-2:] == [(1, "build", "regenerate"), (2, "passed", None)]
    assert end["attempts"][-2]["reason"].startswith(reason)
    assert all("BUG one" in prompt and reason in prompt for prompt in sent[-4:])
    assert set(tree()) == {"needs.txt", "needs.lock", "src/new"}
    assert len(sent) == len(replies)


@pytest.mark.slow
def test_a_file_may_be_patched_often_while_that_makes_progress(make):
    patches = [*fixed(a="BUG 2\nBUG 3"), *fixed(a="BUG 3"), *fixed(a="FLAW"), *fixed(a="good")]
    end = make([*planned(), blocks(a="BUG 1\nBUG 2\nBUG 3"), *patches]).invoke(GIVEN)
    assert [action for _, _, action in story(end)] == ["fix"] * 4 + [None]


def test_giving_up_keeps_the_best_attempt_and_the_logs(make):
    replies = [*planned(), blocks(a="FLAW"), *fixed(a="BUG"), verdict("give_up", why="Hopeless.")]
    end = make(replies).invoke(GIVEN)
    assert (end["status"], end["errors"]) == ("failed", ["The reasoning model gave up: Hopeless."])
    assert (end["kept_attempt"], tree()["src/a"]) == (1, "FLAW\n")
    logs = [Path(attempt["log"]).read_text() for attempt in end["attempts"]]
    assert logs == ["$ test\nsrc/a:1:FLAW\n", "$ build\nsrc/a:1:BUG\n"]


def test_it_gives_up_after_the_last_generation(make):
    first = [*planned(), blocks(a="FLAW"), verdict("regenerate")]
    end = make([*first, *planned("src/b"), blocks(b="BUG"), verdict("regenerate")]).invoke(GIVEN)
    assert story(end) == [(1, "test", "regenerate"), (2, "build", "give_up")]
    assert end["errors"][0].startswith("No generation is left (2 allowed).")
    assert set(tree()) == {"needs.txt", "needs.lock", "src/a"}


def test_a_model_that_cannot_plan_leaves_nothing_behind(make):
    end = make(["No."] * 4).invoke(GIVEN)
    assert (end["status"], end["project"], os.path.exists("out")) == ("failed", None, False)


def test_no_path_from_a_model_leaves_the_project(make, tmp_path):
    Path("precious").write_text("mine")
    bad = ["../escaped", str(tmp_path / "absolute"), ".git/config", "vendor/base", "needs.lock"]
    sneaking = "".join(f"===FILE: {path}===\nx\n===END FILE===\n" for path in bad)
    sneaking += "===DELETE: ../precious===\n"
    diagnosis = {**verdict("fix"), "files": ["../precious", "src/a"]}
    replies = [*planned("src/a", *bad), blocks(a="BUG") + sneaking, diagnosis]
    end = make([*replies, sneaking + blocks(a="good")]).invoke(GIVEN)
    assert (end["status"], sorted(os.listdir())) == ("done", ["out", "precious"])
    assert tree() == {"needs.txt": "base\n", "needs.lock": "base\n", "src/a": "good\n"}
    assert Path("precious").read_text() == "mine"
    assert len(end["warnings"]) == len(bad) + 1
    assert "The path '../escaped' was refused: it leads out of the project." in end["warnings"]


@pytest.mark.parametrize(
    "ending", ["", "word " * 200 + "\n===END FILE===\n"], ids=["stop", "limit"]
)
def test_a_block_cut_short_is_asked_for_again(make, ending):
    cut = blocks(a="whole") + f"===FILE: src/b===\nhalf\n{ending}"
    replies = [*planned("src/a", "src/b", "src/c"), cut, blocks(b="whole"), blocks(c="whole")]
    with prompts() as sent:
        end = make(replies, reply_tokens=100).invoke(GIVEN)
    assert story(end) == [(1, "passed", None)]
    assert [tree()[f"src/{name}"] for name in "abc"] == ["whole\n"] * 3
    assert "src/b was cut short" in sent[4]
    assert [prompt.rpartition("files: ")[2] for prompt in sent[4:]] == ["src/b, src/c", "src/c"]


def test_a_block_that_never_ends_is_never_written(make):
    cut = "===FILE: src/b===\nhalf"
    end = make([*planned("src/a", "src/b"), blocks(a="x") + cut, cut, cut], generations=1).invoke(
        GIVEN
    )
    assert (end["status"], set(tree())) == ("failed", {"needs.txt", "src/a"})
    assert "src/b was cut short" in end["errors"][0]


def test_a_patch_can_delete_and_create_and_a_file_can_mention_thinking(make):
    patch = "<think>Hm.</think>===DELETE: src/a===\n" + blocks(b="<think> opens it")
    make([*planned(), blocks(a="BUG"), verdict("fix", "a", "b"), patch]).invoke(GIVEN)
    assert (tree().get("src/a"), tree()["src/b"]) == (None, "<think> opens it\n")


def test_groups_are_asked_for_at_once_up_to_the_limit(make, monkeypatch):
    waiting, crowds, answer = set(), [], Scripted.complete

    async def slowly(self, request):
        reply = await answer(self, request)
        waiting.add(reply.text)
        await asyncio.sleep(0.01)
        crowds.append(len(waiting))
        waiting.remove(reply.text)
        return reply

    monkeypatch.setattr(Scripted, "complete", slowly)
    replies = [*planned(*(f"src/{n}" for n in "abcd")), *(blocks(**{n: n * 9}) for n in "abcd")]
    with prompts() as sent:
        end = asyncio.run(make(replies, group_size=1, concurrency=3).ainvoke(GIVEN))
    assert (end["status"], crowds[3:]) == ("done", [3, 2, 1, 1])
    assert all("The purpose of src/d" in prompt for prompt in sent[3:])
    assert "aaaaaaaaa" in sent[-1]


@pytest.mark.parametrize("last", [slow("install"), "build"])
def test_a_stopped_run_reinstalls_and_asks_the_model_nothing(make, rig, last):
    saver = InMemorySaver()
    make([*planned(), blocks(a="good")], saver=saver).invoke(GIVEN, THREAD, interrupt_after=[last])
    assert rig.open == 0
    assert story(make([], saver=saver).invoke(None, THREAD)) == [(1, "passed", None)]


def test_a_file_that_the_user_edits_meanwhile_is_not_lost(make):
    saver = InMemorySaver()
    with pytest.raises(ConfigError, match="run out"):
        make([*planned(), blocks(a="BUG")], saver=saver).invoke(GIVEN, THREAD)
    Path("out/src/a").write_text("my edit")
    make(fixed(a="good"), saver=saver).invoke(None, THREAD)
    assert Path("out/.sandsmith-logs/edited/src/a").read_text() == "my edit"


def test_nothing_is_written_through_a_link_in_the_folder(make):
    saver = InMemorySaver()
    with pytest.raises(ConfigError, match="run out"):
        make([*planned(), blocks(a="BUG")], saver=saver).invoke(GIVEN, THREAD)
    Path("out/src").rename("elsewhere")
    Path("out/src").symlink_to("../elsewhere")
    with pytest.raises(InputError, match="passes through a link"):
        make(fixed(a="good"), saver=saver).invoke(None, THREAD)
    assert tree("elsewhere") == {"a": "BUG\n"}


def test_what_would_stop_the_run_is_found_before_any_model_call(make):
    class Lacking(Toy):
        async def check(self, box):
            return Health(ok=False, detail="No compiler.", fix="Install one.")

    with pytest.raises(ServiceError, match=r"No compiler\. Install one\."):
        make([], Lacking()).invoke(GIVEN)
    with pytest.raises(ConfigError, match="PEM certificates"):
        make([], ca_file=__file__).invoke(GIVEN)
    with pytest.raises(InputError, match="no spec"):
        make([]).invoke({"spec": " "})
    Path("out").mkdir()
    Path("out/.hidden").touch()
    with pytest.raises(InputError, match="not empty"):
        make([]).invoke(GIVEN)


def test_a_bad_package_is_a_result_and_a_registry_that_is_down_is_an_error(make):
    end = make([*planned(libraries=["unknown"]), blocks(a="x"), verdict("give_up")]).invoke(GIVEN)
    assert story(end) == [(1, "install", "give_up")]
    with pytest.raises(ServiceError, match="--ca-file"):
        make([*planned(libraries=["unreachable"]), blocks(a="x")]).invoke(
            {"spec": "A toy."} | {"project_dir": "other"}
        )


def test_a_build_that_runs_out_of_time_is_tried_again_and_never_blamed_on_the_code(make):
    replies, saver = [*planned(), blocks(a="x")], InMemorySaver()
    with pytest.raises(ServiceError, match=r"Raise build\.timeout_seconds"):
        make(replies, Toy(building="sleep 5"), saver, timeout_seconds=0.1).invoke(GIVEN, THREAD)
    slow_once = Toy(building="test -e warm || { touch warm; sleep 30; }")
    end = make([], slow_once, saver, timeout_seconds=2).invoke(None, THREAD)
    assert story(end) == [(1, "passed", None)]
    assert "stopped after 2 s" in Path(end["logs"], "attempt-1-build.log").read_text()


def test_tests_that_never_end_go_to_the_model_and_the_user_is_told_the_setting(make):
    class Endless(Toy):
        def build(self, files):
            return []

    replies = [*planned(), blocks(a="x"), verdict("give_up")]
    end = make(replies, Endless(testing="sleep 5"), timeout_seconds=0.1).invoke(GIVEN)
    assert story(end) == [(1, "test", "give_up")]
    assert "raise build.timeout_seconds" in end["warnings"][0]


def test_only_scaffold_and_install_have_the_network_and_neither_sees_a_source_file(make):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.create_connection({listener.getsockname()}, 2)"
        call = shlex.join([sys.executable, "-ISc", code])
        kind = Toy(
            scaffolding=f"{call} && {Toy.scaffolding}",
            installing=f"{call} && test ! -e src || exit 1; {Toy.installing}",
            building=f"! {call} && {Toy.building}",
            testing=f"! {call}",
        )
        assert make([*planned(), blocks(a="x")], kind).invoke(GIVEN)["status"] == "done"


def test_only_plain_text_files_come_back_from_a_sandbox(make):
    odd = """
        ln -s needs.txt link; ln -s /usr folder; mkfifo pipe; mkdir .git; echo x > .git/config
        echo x > 'a\\..\\b'; printf '\\377' > binary; head -c 3000000 /dev/zero | tr '\\0' x > big
    """
    kind = Toy(scaffolding=Toy.scaffolding + odd, building="echo x > src/a; touch made")
    end = make([*planned(), blocks(a="mine")], kind).invoke(GIVEN)
    assert tree() == {"needs.txt": "base\n", "needs.lock": "base\n", "src/a": "mine\n"}
    assert len(end["warnings"]) == 7


def test_installed_packages_arrive_whole_within_a_limit(make, rig):
    filling = """
        mkdir -p vendor/empty; seq 400000 > vendor/long; ln -s long vendor/link
        printf '#!/bin/sh\\nseq 400000 | cmp - vendor/link' > vendor/tool; chmod +x vendor/tool
    """
    kind = Toy(installing=filling, building="test -d vendor/empty -a -L vendor/link && vendor/tool")
    built = make([*planned(), blocks(a="x")], kind)
    small_parts = rig.config.sandbox.model_copy(update={"read_limit_mb": 1})
    rig.config = rig.config.model_copy(update={"sandbox": small_parts})
    assert built.invoke(GIVEN)["status"] == "done"
    with pytest.raises(ServiceError, match=r"build\.max_install_mb"):
        make([*planned(), blocks(a="x")], kind, max_install_mb=2).invoke(
            {**GIVEN, "project_dir": "other"}
        )


def test_only_the_code_policy_that_the_user_wrote_applies(make, rig):
    files = blocks(**{"a.py": "import os\nfrom urllib import request"})
    built = make([*planned("src/a.py"), files, *fixed(**{"a.py": "import os"})])
    policy = CodePolicy(blocked_imports=("urllib.request",))
    rig.config = rig.config.model_copy(update={"policy": policy})
    first, last = built.invoke(GIVEN)["attempts"]
    assert first["errors"] == [
        "src/a.py:2:1: Error: the code policy forbids importing urllib.request"
    ]
    assert last["reached"] == "passed"

import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.workflows.build.blocks import after_thinking, format_blocks, parse_blocks
from sandsmith.workflows.build.paths import path_problem

PIECES = [
    "===FILE: a===",
    "===END FILE===",
    "===DELETE: a===",
    "===FILE:",
    "===",
    "```",
    "\n",
    "\r",
]
LINES = st.lists(st.text("ab =\t\x0c\u2028é").map("{}\n".format), max_size=4).map("".join)
FILES = st.dictionaries(st.sampled_from(["a.py", "app/[id]/page.tsx", "b c.md"]), LINES)


@given(FILES, st.integers(0, 300))
def test_a_reply_cut_anywhere_gives_only_whole_files(files, length):
    reply = format_blocks(files)
    assert parse_blocks(reply).changes == files
    assert parse_blocks(reply[:length]).changes.items() <= files.items()


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_is_read(reply):
    found = parse_blocks(reply)
    assert not found.changes.keys() & set(found.cut)


@pytest.mark.parametrize(
    ("reply", "changes", "cut"),
    [
        ("Sure:\r\n=== FILE: `./a` ===\r\nx\r\n=== END FILE ===\r\nDone.", {"a": "x\n"}, []),
        ("===FILE: a.ts===\n```ts\nx\n```\n===END FILE===", {"a.ts": "x\n"}, []),
        ("===FILE: a.md===\n```sh\nx\n```\n===END FILE===", {"a.md": "```sh\nx\n```\n"}, []),
        ("===FILE: a===\nx\n===FILE: b===\n===END FILE===", {"b": ""}, ["a"]),
        ("===FILE: a===\nx\n===END FILE===\n===FILE: a===\ny", {}, ["a"]),
        ("===FILE: a===\nx\n===DELETE: a===\n===END FILE===", {"a": None}, []),
        ("===FILE: a===\nx = '===END FILE==='\n===END FI", {}, ["a"]),
    ],
)
def test_the_slips_of_models(reply, changes, cut):
    found = parse_blocks(reply)
    assert (found.changes, found.cut) == (changes, cut)


@given(st.lists(st.sampled_from(["a", ".", "..", "/", "\\", "~", "C:", " ", "\0"])).map("".join))
def test_an_accepted_path_is_plain_and_inside(path):
    if path_problem(path) is None:
        assert posixpath.normpath(posixpath.join("/root", path)) == f"/root/{path}"
        assert not set(path) & set("\\:\0")


@pytest.mark.parametrize(
    "path", [".npmrc", "a/.GIT/config", "sandsmith.yaml", "-rf", "nul.txt", "a\nb", "lib", "LIB/x"]
)
def test_a_path_that_could_do_harm_is_refused(path):
    assert path_problem(path, ["lib/x"])
    assert path_problem("app/(shop)/[...slug]/café.tsx", ["lib/x"]) is None


DRAFT = format_blocks({"a": "draft", "b": "draft"})
FINAL = format_blocks({"a": "final"})


@pytest.mark.parametrize(
    "thinking",
    [
        f"<think>\n{DRAFT}</think>\n",
        f"Let me try.\n{DRAFT}\n</think>\n\n",
        f"Let me try.\n{DRAFT}That will do.</think>",
        f"I am in a <think> tag.\n{DRAFT.rstrip()}</thinking> Here:\n",
        "Let me try.\n===FILE: b===\nhalf a draft\n</think>\n",
    ],
)
def test_files_that_were_drafted_in_thinking_are_dropped(thinking):
    assert parse_blocks(after_thinking(thinking + FINAL)).changes == {"a": "final\n"}
    assert parse_blocks(after_thinking(thinking)).changes == {}


def test_a_reply_that_was_cut_off_counts_only_if_it_cannot_be_thinking():
    assert after_thinking(f"Let me try.\n{DRAFT}But", cut_off=True) == ""
    assert after_thinking(f"<think>{DRAFT}") == ""
    assert after_thinking(f"{FINAL}===FILE: b", cut_off=True).startswith(FINAL)
    assert after_thinking(f"Hm.</think>{FINAL}More", cut_off=True).startswith(FINAL)
    assert after_thinking(f"Here they are.\n{FINAL}").endswith(FINAL)


@given(st.lists(st.sampled_from(["<think>", "</think>", "</thinking>", "\n", "text"])))
def test_a_whole_file_may_hold_the_tags_of_thinking(pieces):
    reply = format_blocks({"a": "first", "b": "".join(pieces)})
    assert after_thinking(reply) == reply
    assert after_thinking(f"{DRAFT}</think>{reply}") == reply

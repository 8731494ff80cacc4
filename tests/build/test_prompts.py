"""What the models are shown, and what the user is told when a reply cannot be used."""

from pathlib import Path

import pytest

from sandsmith.core import ReplyError
from sandsmith.models.scripted import Scripted
from tests.build.toy import Toy, blocks, fixed, planned, verdict
from tests.workflow_support import prompts

GIVEN = {"spec": "A toy.", "project_dir": "out"}


def test_the_foreman_sees_the_file_at_fault_however_long_and_whoever_made_it(make):
    long = "filler\n" * 2000
    replies = [*planned("src/a", "src/b"), blocks(a=f"{long}BUG", b="other")]
    replies += [*fixed(a="good", new="a new file\nBUG"), verdict("give_up")]
    with prompts() as sent:
        make(replies).invoke(GIVEN)
    assert blocks(a=f"{long}BUG") in sent[4]
    assert blocks(new="a new file\nBUG") in sent[6]


def test_the_foreman_sees_the_packages_that_could_not_be_installed(make):
    with prompts() as sent:
        make([*planned(libraries=["unknown"]), blocks(a="x"), verdict("give_up")]).invoke(GIVEN)
    assert "===FILE: needs.txt===\nbase\nunknown\n" in sent[-1]


def test_every_prompt_has_what_is_known_of_the_project(make):
    contract, _, review = planned()
    purpose = "Exports " + "function(argument: Type): Result, " * 30
    manifest = {"files": [{"path": "src/a", "purpose": purpose.strip()}]}
    replies = [contract, manifest, review, blocks(a="BUG"), verdict("fix", "a", why="Why. " * 250)]
    with prompts() as sent:
        assert make([*replies, blocks(a="good")]).invoke(GIVEN)["status"] == "done"
    assert all(f"cannot be written: {Toy.protected[0]}" in prompt for prompt in sent)
    assert all("The skeleton already has: needs.txt" in prompt for prompt in sent[1:])
    assert all(prompt.count(purpose.strip()) == 1 for prompt in sent[2:])


def test_a_file_too_long_for_a_reply_names_the_limit(make):
    with prompts() as sent:
        replies = [*planned(), *[blocks(a="word " * 200)] * 3]
        end = make(replies, reply_tokens=100, generations=1).invoke(GIVEN)
    assert "src/a was cut short" in end["errors"][0]
    assert "build.reply_tokens" in end["errors"][0]
    assert "length limit" in sent[-1]


def test_a_refusal_is_reported_as_one(make, monkeypatch):
    answer = Scripted.complete

    async def refusing(self, request):
        if request.schema is None:
            raise ReplyError("The content filter stopped the reply.")
        return await answer(self, request)

    monkeypatch.setattr(Scripted, "complete", refusing)
    end = make(planned(), generations=1).invoke(GIVEN)
    assert "The content filter stopped the reply." in end["errors"][0]


@pytest.mark.parametrize("rest", ["===FILE: src/", "===DELETE: src/b="])
def test_a_patch_that_stops_inside_a_marker_is_not_taken_as_finished(make, rest):
    replies = [*planned("src/a", "src/b"), blocks(a="BUG", b="old"), verdict("fix", "a", "b")]
    end = make([*replies, blocks(a="good") + rest, blocks(b="new")]).invoke(GIVEN)
    assert end["attempts"][0]["changed"] == ["src/a", "src/b"]


def test_after_a_reply_that_was_all_thinking_one_file_is_asked_for_at_a_time(make):
    thinking = f"Let me try.\n{blocks(a='draft')}" + "But wait. " * 200
    replies = [*planned("src/a", "src/b"), thinking, blocks(a="final"), blocks(b="final")]
    with prompts() as sent:
        make(replies, reply_tokens=100).invoke(GIVEN)
    assert [prompt.rpartition("files: ")[2] for prompt in sent[-2:]] == ["src/a", "src/b"]
    assert Path("out/src/a").read_text() == "final\n"

"""The cases file and the answers file. These cases fail at once, so they need no sandbox."""

import json
import os
import resource
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.app.answers_file import line_of, open_answers
from sandsmith.app.cases import read_cases
from sandsmith.core import ConfigError, InputError
from tests.ask.test_commands import cli
from tests.batch.support import answers, write_cases

BATCH = ("batch", "cases.jsonl", "--model", "scripted")
OUT = ("--out", "out.jsonl")


def record(name, question="q", status="answered", **more):
    fields = {"data": "orchard.csv", "status": status, "result": None, "usage": {}, "errors": []}
    return {"id": name, "question": question, **fields, **more}


def stored(*records, rest=""):
    Path("out.jsonl").write_text("".join(map(line_of, records)) + rest)


def test_bad_lines_get_a_record_each_and_lose_it_when_mended():
    case = {"data": "absent.csv", "question": "q"}
    bad = [b"{oops", b"\xff", {"id": "a", **case}, {"id": "b"}, {"id": [], **case}, b"[1]"]
    write_cases({"id": "a", **case}, case, b" ", *bad)
    done = cli(*BATCH, *OUT, "--json")
    told = {name: found["errors"][0] for name, found in answers().items()}
    expected = {
        "a": "absent.csv",
        "line 2": "absent.csv",
        "line 4": "not JSON",
        "line 5": "UTF-8",
        "line 6": "'a' is used twice",
        "b": "has no data",
        "line 8": "id must be",
        "line 9": "not an object",
    }
    assert {name: part for name, part in expected.items() if part in told[name]} == expected
    assert (done.exit_code, json.loads(done.stdout)["failed"]) == (1, 8)
    before = Path("out.jsonl").read_bytes()
    assert json.loads(cli(*BATCH, *OUT, "--json").stdout)["skipped"] == 8
    assert Path("out.jsonl").read_bytes() == before
    write_cases({"id": "a", **case}, {"id": "b", **case})
    cli(*BATCH, *OUT)
    assert answers().keys() == {"a", "b", "line 2"}
    assert answers()["b"]["question"] == "q"


def test_nan_in_a_key_that_is_ignored_does_no_harm():
    write_cases({"data": "d", "question": "q", "note": float("nan")})
    (case,) = read_cases(Path("cases.jsonl"), scored=False)
    assert (case.question, case.problem) == ("q", None)


@pytest.mark.parametrize("data", ["", "a\0", "\ud800"])
def test_data_that_can_name_no_file_is_refused_by_its_line(data):
    write_cases({"data": data, "question": "q"})
    with pytest.raises(InputError, match="line 1: data is not a file's name"):
        read_cases(Path("cases.jsonl"), scored=False)


def test_without_out_the_lines_go_to_stdout():
    write_cases("\x1b[31m", {"id": "\x1b[2J", "data": "\x1b[2J", "question": "q"})
    done = cli(*BATCH)
    assert {json.loads(line)["id"] for line in done.stdout.splitlines()} == {1, "\x1b[2J"}
    assert "2/2" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    assert cli(*BATCH, "-q").stderr == ""


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n"])
def test_a_file_with_no_case_is_refused(content):
    write_cases(content)
    done = cli(*BATCH, *OUT)
    assert (done.exit_code, Path("out.jsonl").exists()) == (2, False)
    assert "has no cases" in done.stderr


@given(st.lists(st.binary(max_size=9) | st.sampled_from([b'{"id":1}', b'{"id":"line 3"}', b"{}"])))
def test_any_lines_give_cases_with_ids_of_their_own(lines):
    lines = [*lines, b'{"data": "d", "question": "q"}']
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "cases")).write_bytes(b"\n".join(lines))
        keys = [case.key for case in read_cases(path, scored=False)]
    assert len(set(keys)) == sum(bool(part.strip()) for line in lines for part in line.splitlines())


def test_a_file_cut_at_any_byte_keeps_its_whole_records():
    records = [record(1), record("é")]
    first, second = (line_of(each).encode() for each in records)
    for size in [*range(8), len(second) // 2, len(second) - 2, len(second) - 1, len(second)]:
        for zeros in (b"", b"\0" * 9) if size < len(second) - 1 else (b"",):
            Path("out.jsonl").write_bytes(first + second[:size] + zeros)
            with open_answers(Path("out.jsonl")) as file:
                file.keep(lambda _: True)
                file.add(record(3))
            assert list(answers()) == ([1, "é", 3] if size >= len(second) - 1 else [1, 3])


def test_a_changed_case_is_asked_again_and_its_answer_set_aside():
    stored(record(1), record(2), record(3, data="other.csv"), record("gone"))
    Path("out.jsonl").rename("real.jsonl")
    Path("real.jsonl").chmod(0o600)
    Path("out.jsonl").symlink_to("real.jsonl")
    write_cases("q", "changed", "q")
    done = cli(*BATCH, *OUT)
    statuses = {name: found["status"] for name, found in answers("real.jsonl").items()}
    assert statuses == {1: "answered", 2: "failed", 3: "failed", "gone": "answered"}
    assert answers("out.jsonl.old") == {2: record(2), 3: record(3, data="other.csv")}
    assert "out.jsonl.old" in done.stderr
    assert "other settings" in done.stderr
    assert Path("real.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("flags", "skipped"), [((), 3), (("--retry-failed",), 2), (("--fresh",), 0)]
)
def test_flags_choose_what_is_asked_again(flags, skipped):
    stored(record(1), record(2, status="failed"), record(3, status="declined"))
    write_cases("q", "q", "q")
    assert json.loads(cli(*BATCH, *OUT, "--json", *flags).stdout)["skipped"] == skipped
    assert answers().keys() == {1, 2, 3}


@pytest.mark.parametrize("flags", [(), ("--fresh",)])
@pytest.mark.parametrize(
    ("content", "told"),
    [
        ('{"id": 1, "format": 2}\n{"id', "Upgrade"),
        ("notes", "other than answers"),
        ('{"id": 1}\n', "other than answers"),
        ("7\n", "other than answers"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_untouched(content, told, flags):
    write_cases("q")
    Path("out.jsonl").write_text(content)
    done = cli(*BATCH, *OUT, *flags)
    assert (done.exit_code, Path("out.jsonl").read_text()) == (2, content)
    assert told in done.stderr


def test_a_second_run_on_the_same_file_is_refused():
    write_cases("q")
    stored(record(1), rest='{"id": 2, "que')
    before = Path("out.jsonl").read_bytes()
    with open_answers(Path("out.jsonl")):
        done = cli(*BATCH, *OUT, "--fresh")
    assert (done.exit_code, Path("out.jsonl").read_bytes()) == (2, before)
    assert "Another run" in done.stderr
    assert cli(*BATCH, *OUT).exit_code == 0


def test_a_pipe_is_refused():
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="regular file"), open_answers(Path("pipe")):
        pass


def test_a_write_that_fails_leaves_no_part_of_a_line():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with open_answers(Path("out.jsonl")) as file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
        try:
            with pytest.raises(ConfigError, match="Run again"):
                file.add(record(1, "q" * 2**20))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        file.add(record(2))
    assert answers() == {2: record(2)}

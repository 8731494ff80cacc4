"""Reading the cases of an evaluation, and the file of its answers."""

import json
from pathlib import Path

import pytest

from sandsmith.app.cases import read_cases
from sandsmith.core import InputError
from tests.ask.test_commands import cli, script

CASE = json.dumps({"id": 1, "data": "t.csv", "question": "Mean café size", "expect": [1.5]})


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_line_ends_are_read(end):
    path = Path("cases.jsonl")
    path.write_text(end.join([CASE, "", CASE.replace("1,", "2,")]), "utf-8-sig", newline="")
    assert [case.id for case in read_cases(path)] == [1, 2]


@pytest.mark.parametrize(
    ("line", "told"),
    [
        (CASE + ",", "not JSON .Extra data"),
        (CASE.replace("1.5", "NaN"), "holds NaN"),
        (CASE.replace("[1.5]", "1.5"), "expect must be a list"),
        (CASE.replace("question", "query"), "has no question"),
        (CASE.replace("1,", '"0",'), "used twice"),
    ],
)
def test_a_bad_case_is_told_by_line_and_cause(line, told):
    path = Path("cases.jsonl")
    path.write_text(CASE.replace("1,", "0,") + f"\n{line}\n")
    with pytest.raises(InputError, match=f"line 2: .*{told}"):
        read_cases(path)


@pytest.mark.parametrize("flags", [(), ("--fresh",)])
def test_a_file_of_one_unended_line_is_not_taken_for_a_cut_answer(flags):
    Path("cases.jsonl").write_text(CASE)
    done = cli("eval", "cases.jsonl", "--out", "cases.jsonl", *flags, *script())
    assert (done.exit_code, Path("cases.jsonl").read_text()) == (2, CASE)

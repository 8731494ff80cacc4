"""Right programs pass and plausible wrong ones are caught, in real sandboxes."""

import pytest

from tests.ask.intents import plan
from tests.ask.programs import CASES

BROKEN = {"crash", "syntax", "undefined-name", "blocked-import", "timeout"}


def judged(desk, name, *texts):
    """Ask a case's question, with no repairs and no third program to settle a dispute."""
    case = CASES[name]
    desk.configure(
        generation="model", validation={"max_repair_attempts": 0}, ask={"max_programs": 2}
    )
    data = "orchard.csv"
    if case.csv:
        data = desk.home.parent / "own.csv"
        data.write_text(case.csv)
    return desk.ask(case.question, case.intent, *map(case.program, texts), data=data)


def rules(desk, severity):
    """Return the rules that each program broke."""
    (tool,) = desk.registry.tools()
    return [
        [finding["rule"] for finding in program["findings"] if finding["severity"] == severity]
        for program in tool.report["programs"]
    ]


def assert_right(result, expected, fields):
    assert result.keys() == expected.keys()
    for field in fields:
        got, wanted = result[field["name"]], expected[field["name"]]
        if field["type"] in ("list", "table") and not field.get("ordered"):
            got = sorted(got, key=lambda item: [item[k] for k in field.get("keys", ())] or item)
        if field["type"] == "table":
            assert got == [pytest.approx(row) for row in wanted]
        else:
            assert got == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("rule", "name", "mistake"),
    [
        ("not-repeatable", "mean", "unseeded sample"),
        ("empty-result", "median with gaps", "not a number"),
        ("output-schema", "ratio", "field missing"),
        ("ignores-table", "a range that describes the answer", "own example data"),
        ("ignores-parameter", "filter", "ignored filter"),
        ("swallowed-error", "narrow except", "swallowed error"),
        ("invented-figure", "two figures", "invented figure"),
    ],
)
def test_each_rule_refuses_its_fault(desk, rule, name, mistake):
    case = CASES[name]
    assert judged(desk, name, case.wrong[mistake], case.right[0]).status == "failed"
    assert rules(desk, "error") == [[rule], []]


@pytest.mark.parametrize(
    ("rule", "name", "words"),
    [
        ("depends-on-order", "order that the spec does not mention", "in another order"),
        ("ignores-column", "column listed but not needed", "without the column 'plot'"),
        ("empty-list", "empty list", "an empty list"),
    ],
)
def test_what_is_only_suspect_is_answered_with_a_warning(desk, rule, name, words):
    answer = judged(desk, name, *CASES[name].right)
    assert answer.trust == "cross-checked", answer.errors
    assert all(rule in broken for broken in rules(desk, "warning"))
    assert any(words in warning for warning in answer.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_two_right_programs_are_cross_checked(desk, trees, name, record_property):
    case = CASES[name]
    answer = judged(desk, name, *case.right)
    assert (answer.status, answer.trust) == ("answered", "cross-checked"), answer.errors
    record_property("warnings", " ".join(sorted(set().union(*rules(desk, "warning")))))
    if case.expect:
        expected = case.expect(trees) if callable(case.expect) else case.expect
        assert_right(answer.result, expected, case.intent["program"]["answer"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "mistake"), [(name, mistake) for name, case in CASES.items() for mistake in case.wrong]
)
def test_a_wrong_program_is_never_the_answer(desk, name, mistake, record_property):
    case = CASES[name]
    answer = judged(desk, name, case.wrong[mistake], case.right[0])
    assert (answer.status, answer.result) == ("failed", None)
    wrong, right = rules(desk, "error")
    record_property("caught_by", "validators" if wrong else "vote")
    record_property("rules", " ".join(wrong))
    assert not BROKEN.intersection(wrong), answer.errors  # it must be plausible
    assert not right, answer.errors  # or the vote would fail whatever the other program did


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("rows = df[df['variety'] == variety]", "failed"),
        ("mask = df['variety'].eq(variety); rows = df[mask]", "failed"),
        ("df[df['variety'] == variety]", "failed"),
        ("_ = df.query('variety == @variety', inplace=True)", "answered"),
    ],
)
def test_a_filter_that_is_built_and_not_used_is_refused(desk, statement, status):
    desk.configure(validation={"max_repair_attempts": 0}, ask={"max_programs": 2})
    code = f"def run(df, variety):\n    {statement}\n    return {{'g': df['girth'].mean()}}"
    intent = plan("variety", "girth", parameters={"variety": "Cox"})
    assert desk.ask("Wie dick?", intent, code, code).status == status


def test_a_hundred_percent_is_no_invented_figure(desk):
    first = "def run(df):\n    return {'g': 100 * df['height'].notna().mean()}"
    second = "def run(df):\n    return {'g': df['height'].count() / len(df) * 100}"
    assert desk.ask("Wie vollständig?", plan("height"), first, second).result == {"g": 100}


def test_a_field_that_no_program_fills_is_warned_of(desk):
    code = "def run(df):\n    return {'n': len(df), 'ratio': None}"
    answer = desk.ask("Wie viele?", plan(answer={"n": "integer", "ratio": "number"}), code, code)
    assert "'ratio' has no value." in answer.warnings

"""Right programs pass and plausible wrong ones are caught, in real sandboxes."""

import pytest

from tests.ask.programs import CASES, WITNESSES, program


def judged(desk, question, body):
    desk.configure(generation="model", validation={"max_repair_attempts": 0})
    return desk.ask(question, program(body), program(WITNESSES.get(question, "")))


def rule(desk):
    return desk.registry.tools("rejected")[0].report["findings"][0]["rule"]


@pytest.mark.parametrize(
    ("question", "wrong", "expected"),
    [
        ("What is the mean height?", 1, "depends-on-order"),
        ("What is the mean height?", 2, "not-repeatable"),
        ("What is the median yield?", 2, "empty-result"),
        ("How many trees are there?", 1, "ignores-table"),
        ("What is the mean girth of Cox trees?", 1, "ignores-value"),
        ("Correlation between height and girth", 2, "ignores-column"),
        ("t-test of height between north and south", 1, "swallowed-error"),
        ("What is the coefficient of variation of girth?", 1, "invented-figure"),
        ("How many trees have at least 3 branches?", 1, "disagreement"),
    ],
)
def test_each_rule_catches_its_fault(desk, question, wrong, expected):
    assert judged(desk, question, CASES[question][wrong]).status == "failed"
    assert rule(desk) == expected


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("What is the geometric mean of height?", "df"),
        ("Gini coefficient of height for Cox trees", "df[df['variety'] == 'Cox']"),
    ],
)
def test_two_programs_that_both_answer_a_plainer_question_are_refused(desk, question, rows):
    desk.configure(validation={"max_repair_attempts": 0})
    first = program(f"return {{'answer': {rows}['height'].mean()}}")
    second = program(f"heights = {rows}['height'].dropna()\nreturn sum(heights) / len(heights)")
    assert desk.ask(question, first, second).status == "failed"
    assert rule(desk) == "ignores-words"


@pytest.mark.slow
@pytest.mark.parametrize("question", CASES)
def test_a_right_program_is_not_refused(desk, question):
    answer = judged(desk, question, CASES[question][0])
    assert (answer.status, answer.trust) == ("answered", "cross-checked"), answer.errors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "body"), [(q, body) for q, bodies in CASES.items() for body in bodies[1:]]
)
def test_a_wrong_program_is_caught(desk, question, body, record_property):
    assert judged(desk, question, body).status == "failed"
    record_property("rule", rule(desk))
    assert rule(desk) not in ("crash", "syntax", "undefined-name")  # it must be plausible


def test_a_scatter_plot_does_not_depend_on_the_order_of_its_points(desk):
    body = (
        "import matplotlib.pyplot as plt\n"
        "plt.scatter(df['height'], df['girth'], c=df['branches'])\n"
        "return {'points': len(df)}"
    )
    desk.configure(generation="model", validation={"max_repair_attempts": 0, "cross_check": "off"})
    answer = desk.ask("Scatter plot of girth against height", program(body))
    assert len(answer.artifacts) == 1, answer.errors
    assert answer.method.endswith("from a table of 120 rows.")

"""Which results count as the same answer, and which constants may become parameters."""

import pytest
from sandsmith.workflows.ask.lifting import lift

from sandsmith.registry import ToolSpec
from sandsmith.workflows.ask.agreement import agree, agrees_with_recipe

FIT = {"slope": 2.123, "intercept": 7.456, "p_value": 0.00123}
TIE = {"correlation": -0.6123, "p_value": 0.00123, "significant": True}
SHARE = {"percent": 37.5, "fraction": 0.375, "matching": 3, "out_of": 8}
ENDS = {"min_x": 1.5, "max_x": 9.5}


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (FIT, {"slope": 2.123}, {"slope": 7.456}),
        (TIE, {"r": -0.6123, "p": 0.00123}, {"r": 0.00123, "p": -0.6123}),
        (TIE, {"r": -0.6123, "p": 0.00123}, {"r": 0.6123, "p": 0.00123}),
        (TIE, {"p": 0.00123, "significant": True}, {"p": 0.00123, "significant": False}),
        (SHARE, {"share": 0.375}, {"percentage": 0.375}),
        (ENDS, {"minimum": 1.5, "maximum": 9.5}, {"minimum": 9.5, "maximum": 1.5}),
    ],
)
def test_the_right_figures_under_the_wrong_names_disagree(reference, right, wrong):
    measures = reference in (SHARE, ENDS)
    assert agrees_with_recipe(right, reference, 0, measures, False)
    assert not agrees_with_recipe(wrong, reference, 0, measures, False)


@pytest.mark.parametrize("best", ["a", "b"])
def test_a_right_table_does_not_excuse_the_wrong_winner(best):
    result = {"best": best, "means": {"a": 5.5, "b": 2.5}}
    reference = {"groups": [{"shop": "a", "mean_x": 5.5}]}
    assert agrees_with_recipe(result, reference, 1, True, True) == (best == "a")


def test_two_programs_must_agree_on_a_key_that_both_have():
    assert agree({"ratio": 2.5, "n": 4}, {"ratio": 2.5}, [])
    assert not agree({"ratio": 0.4, "inverse": 2.5}, {"ratio": 2.5}, [])


def lifted(body, *slots, description=""):
    unbound = [(value, None) for value in slots]
    spec = ToolSpec(name="t", description=description, signature="", operation="", slots=unbound)
    code = f"def run(df):\n    return {body}\n"
    return lift(code, spec, {"min", "x", "kind"}, lambda _: "any")[1]


def test_a_constant_with_a_second_meaning_stays_in_the_code():
    assert lifted("df['x'].agg('min')", "x").defaults() == {"column": "x"}
    assert lifted("df['min'].agg('min')", "min").defaults() == {}
    one = "(df['kind'] == 'Cox').sum()"
    assert lifted(f"{one} / len(df)", "Cox").defaults() == {"value": "Cox"}
    assert lifted(f"{one} / (df['kind'] == 'Bramley').sum()", "Cox").defaults() == {}


def test_a_number_is_not_found_inside_another():
    spec = lifted("df.x.between(7.5, 7).sum()", 7, 7.5, description="7.5 to 7")
    assert spec.describe({"number_2": 3.5}) == "3.5 to 7"

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.workflows.plan.numbers import unsupported
from sandsmith.workflows.safe_text import bounded


@pytest.mark.parametrize(
    ("summary", "output", "flagged"),
    [
        ("The mean is 12.35.", "12.3456", []),
        ("The mean is 12.36.", "12.3456", ["12.36"]),
        ("It sold $1,234,567, or 1.2 million.", "[(1234567,)]", []),
        ("It sold 1.3 million.", "1234567", ["1.3 million"]),
        ("That is 25%.", "0.251", []),
        ("That is 25.", "0.25", ["25"]),
        ("There are 42.", "1420 and 4.2", ["42"]),
        ("A fall of 5, to -3.", "-5 3", ["-3"]),
        ("From 10-20, on 2024-03-09.", "10 20 2024-03-09", []),
        ("Both 12 and 345.", "a,12,345", []),
        ("There are seven, in three groups.", "3", ["seven"]),
        ("1. Step 2 found 8 in Q3, see page-4.json.", "8", []),
        ("It is 0.00015.", "1.5e-04", []),
        ("It is 3.", "Name: x, dtype: int3", ["3"]),
    ],
)
def test_a_number_needs_a_source(summary, output, flagged):
    assert unsupported(summary, [output], ["page-4.json"]) == flagged


@given(st.floats(-1e12, 1e12), st.integers(0, 4))
def test_any_rounding_of_a_printed_number_is_supported(value, places):
    assert unsupported(f"It is {value:,.{places}f}.", [f"total: {value!r}"]) == []


@given(st.text("0123456789.,-e% k\n٣x"))
def test_text_supports_itself(text):
    assert unsupported(text, [text]) == []


def test_a_long_output_is_not_cut_inside_a_number():
    assert set(bounded("123456 " * 100, 50).split()) == {"123456", "[...", "cut", "...]"}

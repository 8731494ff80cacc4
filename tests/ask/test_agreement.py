import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.registry import Field
from sandsmith.workflows.ask.agreement import agree, groups
from tests.ask.intents import table

GROUPS = [{"plot": "a", "mean": 1.5}, {"plot": "b", "mean": 2.5}, {"plot": "c", "mean": 4.0}]


def shape(ordered):
    return [Field(name="t", **table("plot", ordered=ordered, plot="text", mean="number"))]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"x": 0.1 + 0.2}, {"x": 0.3}, True),
        ({"x": 5}, {"x": 5.0}, True),
        ({"x": 88.7}, {"x": 0.887}, False),
        ({"x": 10**9}, {"x": 10**9 + 1.0}, False),
        ({"x": True}, {"x": 1}, False),
        ({"x": None}, {"x": 0}, False),
        ({"x": "Cox"}, {"x": "cox"}, False),
        ({"x": 1, "ratio": 2}, {"x": 1}, False),
        ({"x": 1, "y": 2}, {"x": 2, "y": 1}, False),
        ({"x": [1, 2]}, {"x": [2, 1]}, False),
        ({"x": {"a": 1, "b": 2}}, {"x": {"b": 2, "a": 1}}, True),
    ],
)
def test_every_figure_must_match(first, second, same):
    assert agree(first, second, []) == agree(second, first, []) == same


def test_rows_are_matched_by_key():
    swapped = [{**GROUPS[0], "mean": 2.5}, {**GROUPS[1], "mean": 1.5}, GROUPS[2]]
    assert agree({"t": GROUPS}, {"t": GROUPS[::-1]}, shape(False))
    assert not agree({"t": GROUPS}, {"t": GROUPS[::-1]}, shape(True))
    assert not agree({"t": GROUPS}, {"t": GROUPS[:1]}, shape(False))
    assert not agree({"t": GROUPS}, {"t": swapped}, shape(False))


def test_the_last_of_many_groups_counts():
    many = [{"plot": str(n), "mean": n / 7} for n in range(6000)]
    assert agree({"t": many}, {"t": many[::-1]}, shape(False))
    assert not agree({"t": many}, {"t": [*many[:-1], {**many[-1], "mean": 0}]}, shape(False))


CELLS = st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-1e9, 1e9) | st.text(max_size=2)


@given(st.lists(CELLS, max_size=8).flatmap(lambda a: st.tuples(st.just(a), st.permutations(a))))
def test_an_unordered_list_agrees_with_any_order_of_itself_and_no_longer_list(lists):
    first, second = lists
    fields = [Field(name="x", type="list")]
    assert agree({"x": first}, {"x": second}, fields)
    assert not agree({"x": first}, {"x": [*second, *second[:1], None]}, fields)


def test_groups_come_largest_first():
    assert groups([{"x": 1}, {"x": 2}, {"x": 2.0}, {"x": 3}], []) == [[1, 2], [0], [3]]

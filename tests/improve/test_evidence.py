"""What the harness finds out about two versions, in real sandboxes."""

import json
import os

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith import Sandsmith
from sandsmith.core.errors import InputError, UnsupportedError
from sandsmith.payloads.improve.timing import verdict
from sandsmith.payloads.improve.values import mismatch, plain
from sandsmith.workflows.improve import graph as improve
from sandsmith.workflows.improve.unchecked_changes import unchecked_changes
from tests.workflow_support import EXAMPLES

slow = pytest.mark.slow


def judged(rig, old, new, tests=None, entry=None, **settings):
    given = {"initial_code": old, "tests": tests, "auto": True, "max_iterations": 1}
    given["entry_point"] = entry
    return rig.graph(improve, [new], **settings).invoke(given)["history"][0]


def results_of(rig, tests):
    given = {"initial_code": "def f(n):\n    return n + 1", "tests": tests, "max_iterations": 0}
    return rig.graph(improve, []).invoke(given)["test_results"]


CHANGES = {
    "another error": ("n: int", "return 1 // n", "return 1 // n if n else {}[0]", "f(0)"),
    "another type": ("n: int", "return n * 2 // 2", "return n * 2 / 2", "f(0)"),
    "a changed input": ("xs: list[int]", "return [*xs, 0]", "xs += [0]; return xs", "f([])"),
    "other printing": ("s: str", "print(s.strip())", "print(s)", "f(' ')"),
    "a generator": ("n: int", "yield from range(n % 9)", "yield from range(n % 9 or 1)", "f(0)"),
    "another order": ("", "return {1: 1, 2: 2}", "return {2: 2, 1: 1}", "f()"),
    "no hints": ("xs", "return len(xs[1:])", "return len(xs) - 1", "f([])"),
}


@pytest.mark.parametrize(("takes", "old", "new", "call"), CHANGES.values(), ids=CHANGES)
def test_the_smallest_difference_is_found(rig, takes, old, new, call):
    found = judged(rig, f"def f({takes}):\n    {old}", f"def f({takes}):\n    {new}")
    assert found["comparison"]["difference"]["call"] in (call, call.replace("[]", "''"))
    assert found["decision"] == "rejected"


@slow
def test_a_constant_in_the_code_is_tried(rig):
    old, new = "def f(n: int):\n    return 0", "def f(n: int):\n    return int(n == 86_400_123)"
    found = judged(rig, old, new, improve={"examples": 300})
    assert found["comparison"]["difference"]["call"] == "f(86400123)"


@slow
def test_recursion_that_fails_only_on_long_input_is_found(rig):
    new = "def f(xs: list[int]):\n    return xs[0] + f(xs[1:]) if xs else 0"
    found = judged(rig, "def f(xs: list[int]):\n    return sum(xs)", new)
    assert "RecursionError" in found["comparison"]["difference"]["after"]


@slow
def test_a_search_that_gives_up_early_is_found(rig):
    old = "def f(xs: list[int], x: int):\n    return x in xs"
    found = judged(rig, old, old + "[:100]")["comparison"]["difference"]
    assert (found["before"], found["after"]) == ("returned True", "returned False")


@slow
def test_a_version_that_hangs_differs(rig):
    new = "def f(n: bool):\n    return sum(range(10**10 * n))"
    found = judged(rig, "def f(n: bool):\n    return 0", new)["comparison"]["difference"]
    assert found == {"call": "f(True)", "before": "returned 0", "after": "did not finish in time"}


@slow
def test_inputs_too_large_for_the_old_version_are_skipped(rig):
    old = "def f(n: int):\n    return max(n, 0) if n < 2 else f(n - 1) + f(n - 2)"
    new = "def f(n: int):\n a, b = 0, 1\n for _ in range(n):\n  a, b = b, a + b\n return a"
    found = judged(rig, old, new, "assert f(20) == 6765")
    assert found["comparison"]["skipped"] > 0
    assert found["comparison"]["timing"]["speed"] == "faster"
    assert found["decision"] == "accepted"


def test_a_slower_version_is_refused_and_its_memory_shown(rig):
    new = "def f(n: bool):\n    return len([[n] for _ in range(20_000)]) * 0"
    found = judged(rig, "def f(n: bool):\n    return 0", new)
    timing = found["comparison"]["timing"]
    assert (found["comparison"]["behaviour"], found["decision"]) == ("same", "rejected")
    assert "times slower" in found["objections"][0]
    assert timing["before"]["peak_bytes"] < 10_000 < 10**6 < timing["after"]["peak_bytes"]


def test_each_version_gets_its_own_classes(rig):
    start = "from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\n"
    old = start + "def f(p: P):\n    return P(abs(p.x))"
    new = start + "def f(p: P):\n    return P(p.x if isinstance(p, P) else None)"
    assert judged(rig, old, new)["comparison"]["difference"]["call"] == "f(P(x=-1))"


def test_one_version_cannot_patch_the_other(rig):
    old = "import math\ndef f():\n    return math.pi"
    found = judged(rig, old, old + "\nmath.pi = 3.0")
    assert found["comparison"]["difference"]["before"] == "returned 3.141592653589793"


def test_finding_nothing_to_compare_is_not_sameness(rig):
    old = "def f(s: str):\n    return {}[s]"
    found = judged(rig, old, "def f(s: str):\n    raise KeyError(s)")
    assert (found["comparison"]["behaviour"], found["decision"]) == ("unknown", "rejected")


OTHER = "def f(n: bool):\n    return n\ndef _g():\n    return 1\ndef other():\n    return 1\n"
UNSEEN = {
    "a closure": ("def f():\n    return [lambda: 1]", "1", "2", "returns a function"),
    "an option": ("def f(key=None):\n    return key and 1", "1", "2", "No call gave key"),
    "a parameter": ("def f(flag: bool):\n    return flag", "flag", "on", "renames or drops"),
    "another function": (OTHER, "1", "2", "also changes other, and"),
}


@pytest.mark.parametrize(("old", "this", "that", "said"), UNSEEN.values(), ids=UNSEEN)
def test_a_change_that_no_call_can_show_is_not_accepted_unseen(rig, old, this, that, said):
    found = judged(rig, old, old.replace(this, that), entry="f")
    assert (found["comparison"]["behaviour"], found["decision"]) == ("unknown", "rejected")
    assert said in found["objections"][0]


EFFECTS = {
    "a copy": ("xs: list[int]", "return list(xs)", "return xs", "without copying"),
    "a deep copy": ("d: dict[str, list[int]]", "return copy.deepcopy(d)", "return {**d}", "part"),
    "logging": ("", "logging.info('a')", "logging.info('b')", "logged ['INFO: b']"),
    "a file": ("", "open('a', 'w').close()", "open('b', 'w').close()", "changed the files"),
}


@pytest.mark.parametrize(("takes", "old", "new", "said"), EFFECTS.values(), ids=EFFECTS)
def test_a_difference_beside_the_returned_value_is_found(rig, takes, old, new, said):
    start = f"import copy, logging\ndef f({takes}):\n    "
    assert said in judged(rig, start + old, start + new)["comparison"]["difference"]["after"]


def test_a_branch_that_no_input_takes_leaves_the_behaviour_unknown(rig):
    old = "def f(n: int):\n    if n * n * 7 == 4_352_767_247_472:\n        return 1\n    return 0"
    found = judged(rig, old, old.replace("return 1", "return 2"))
    assert (found["comparison"]["behaviour"], found["decision"]) == ("unknown", "rejected")
    assert "at line 2" in found["objections"][0]


GUARDS = {
    "for NaN": ("x: float", "return x > 0", "return x > 0 if x == x else False"),
    "for a crash": ("n: bool", "return 1 // n", "if n: return 1\n    raise ZeroDivisionError"),
}


@pytest.mark.parametrize(("takes", "old", "new"), GUARDS.values(), ids=GUARDS)
def test_a_new_guard_that_keeps_the_behaviour_is_reached(rig, takes, old, new):
    found = judged(rig, f"def f({takes}):\n    {old}", f"def f({takes}):\n    {new}")
    assert found["comparison"]["behaviour"] == "same"


def test_a_docstring_is_no_change_to_another_function():
    documented = OTHER.replace("other():", "other():\n    'Give one.'")
    assert unchecked_changes(OTHER, documented, "f", whole_file=True) is None


LOOP = """import pandas as pd
def f(sales: pd.DataFrame):
    rows = [row for row in sales.itertuples() if row.state == "paid" and row.total >= 50]
    return len(rows)
"""
MASK = """import pandas as pd
def f(sales: pd.DataFrame):
    return int(((sales["state"] == "paid") & (sales["total"] >= 50)).sum())
"""
SALES = """import pandas as pd
assert f(pd.DataFrame({"state": ["paid", "open", "paid"], "total": [70.0, 80.0, 5.0]})) == 1
"""
TABLE_REWRITES = {
    "right": ("", "", SALES, "same"),
    "a boundary": (">= 50", "> 50", SALES, "changed"),
    "a category": ('== "paid"', '!= "open"', SALES, "changed"),
    "a gap": ('(sales["total"] >= 50)', '~(sales["total"] < 50)', SALES, "changed"),
    "no tests": (">= 50", "> 50", None, "changed"),
}


@slow
@pytest.mark.parametrize(
    ("this", "that", "tests", "behaviour"), TABLE_REWRITES.values(), ids=TABLE_REWRITES
)
def test_tables_reach_the_logic_of_pandas_code(rig, this, that, tests, behaviour):
    found = judged(rig, LOOP, MASK.replace(this, that), tests, improve={"examples": 100})
    assert found["comparison"]["behaviour"] == behaviour


def test_pytest_runs_under_landlock():
    config = {"sandbox": {"mode": "subprocess", "options": {"isolation": "landlock"}}}
    given = {"initial_code": "def f(n):\n    return n + 1", "tests": STYLES["pytest"]}
    with Sandsmith(config) as app:
        try:
            results = app.build_graph("improve").invoke({**given, "max_iterations": 0})
        except UnsupportedError:
            pytest.skip("this kernel has no Landlock")
    assert (results["test_results"]["passed"], results["test_results"]["failed"]) == (1, 1)


def test_accepting_on_guessed_types_is_warned_of(rig):
    given = {"initial_code": "def f(x):\n    return x", "auto": True, "max_iterations": 1}
    graph = rig.graph(improve, ["def f(x):\n    return x  # as it is"], improve={"noise": 100})
    end = graph.invoke(given)
    assert (end["status"], "x was guessed" in end["warnings"][0]) == ("improved", True)


def test_a_version_may_take_more_but_not_lose_the_rest_of_the_file():
    old = "import math\nLIMIT = 1\ndef f(a, *, b=1): pass\nif __name__ == '__main__': f(1)"
    wider = old.replace("import math", "").replace("*, b=1", "b=1, c=2")
    assert unchecked_changes(old, wider, "f", whole_file=True) is None
    bare = "def f(a, *, b=1): return"
    assert "LIMIT, the statement at line 4" in unchecked_changes(old, bare, "f", whole_file=True)
    assert unchecked_changes(old, bare, "f", whole_file=False) is None
    assert "parameter" in unchecked_changes(old, "def f(a): pass", "f", whole_file=False)


def test_without_hints_the_tests_give_the_types(rig):
    old = "def f(d):\n    return max(d.values(), default=0)"
    new = "def f(d):\n    return max(d.values())"
    found = judged(rig, old, new, "assert f({'a': 2}) == 2")["comparison"]
    assert (found["difference"]["call"], found["caveat"]) == ("f({})", None)


STYLES = {
    "asserts": "assert f(1) == 2\nassert f(2) == 9",
    "functions": "import solution\ndef test_a(): solution.f(1)\ndef test_b(): assert f(2) == 9",
    "check": "def check(candidate):\n    assert candidate(2) == 9",
    "unittest": "import unittest\nfrom solution import *\nclass T(unittest.TestCase):\n"
    " def setUp(self): self.n = 2\n def test_a(self): self.assertEqual(f(self.n), 9)",
    "pytest": "import pytest\n@pytest.mark.parametrize('n', [2, 8])\n"
    "def test_a(n, tmp_path): assert f(n) == 9",
    "async": "async def test_a():\n    assert f(2) == 9",
}


@pytest.mark.parametrize("tests", STYLES.values(), ids=STYLES)
def test_a_failure_shows_the_call_in_every_style_of_test(rig, tests):
    results = results_of(rig, tests)
    assert results["failed"] == 1
    assert "f(2) returned 3" in results["failures"][0]["message"]


@pytest.mark.parametrize(
    ("tests", "said"),
    [("x = 1", "no assert"), ("import absent_module", "absent_module"), ("def (", "not valid")],
)
def test_tests_that_cannot_work_are_refused(rig, tests, said):
    with pytest.raises(InputError, match=said):
        results_of(rig, tests)


@slow
def test_tests_that_never_end_fail(rig):
    old, new = "def f():\n    return 0", "def f():\n    return sum(range(10**10))"
    found = judged(rig, old, new, "assert f() == 0", improve={"test_seconds": 0.3})
    assert "did not finish" in found["tests"]["after"]["failures"][0]["message"]
    assert found["decision"] == "rejected"


def test_noise_is_not_a_change_of_speed():
    assert verdict([1.0, 1.1, 1.0], [1.1, 3.0, 2.0], 0.15) == "same"
    assert verdict([1.0, 2.0, 2.1], [1.5, 1.6, 1.7], 0.15) == "same"
    assert verdict([1.0, 1.1, 3.0], [1.5, 1.6, 1.7], 0.15) == "slower"
    assert verdict([1.5, 1.6, 1.7], [1.0, 1.1, 3.0], 0.15) == "faster"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(VALUES)
def test_a_value_is_like_its_copy_and_unlike_its_wrapping(value):
    assert not mismatch(plain(value), plain(json.loads(json.dumps(value))))
    assert mismatch(plain(value), plain([value]))


def test_kinds_of_missing_value_differ_only_on_the_calls_that_count_exactly():
    marks, floats = plain([pd.NaT, pd.NA]), plain([float("nan")] * 2)
    assert mismatch(marks, floats)
    assert not mismatch(marks, floats, exact=False)
    assert mismatch(marks, plain([None, 0.0]), exact=False)


@pytest.mark.docker
def test_the_example_on_docker():
    folder = EXAMPLES / "improve"
    options = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"]) | {"pool_size": 0}
    config = {
        "sandbox": {"mode": "docker", "options": options},
        "llm": {"models": {"coding": f"scripted:{folder / 'replies.yaml'}"}},
    }
    given = {"initial_code": (folder / "runs.py").read_text(), "auto": True, "max_iterations": 2}
    with Sandsmith(config) as app:
        wrong, right = app.build_graph("improve").invoke(given)["history"]
    assert wrong["comparison"]["difference"]["call"] == "longest_run([])"
    assert right["decision"] == "accepted"

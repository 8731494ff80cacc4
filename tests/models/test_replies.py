import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.core.llm.replies import AnswerStream, extract_code, json_values, strip_thinking

AWKWARD = ["{", "}", "[", "]", '"', "'", "\\", "\n", "```", "<think>", "</think>", ",}", "é", " a"]
awkward = st.lists(st.sampled_from(AWKWARD), max_size=6).map("".join)
leaves = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | awkward | st.text()
values = st.recursive(
    leaves,
    lambda v: st.lists(v, max_size=3) | st.dictionaries(awkward, v, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(awkward, values, min_size=1, max_size=3)
thoughts = st.sampled_from(
    [
        "",
        '<think>Maybe {"wrong": 1}? It\'s "hard.</think>\n',
        "<thinking>\n```python\nx = 1\n```\n</thinking>",
        'Let me see: {"wrong": [1]}\n</think>\n\n',
    ]
)
fences = st.sampled_from(["{}", "```json\n{}\n```", "```\n{}\n```"])
before = st.sampled_from(["", "Here's the answer:\n", "Sure! Using {braces} and [brackets]:\n\n"])
after = st.sampled_from(["", "\nHope that's useful.", "\n\nNote: it uses {braces}."])
CODE = [
    "def f(df):\n    return df.mean()",
    'import pandas as pd\n\n\ndef f(df):\n    """Use:\n\n    ```\n    f(df)\n    ```\n    """',
    "def f():\n    return {'tag': '</think>', \"open\": \"<think>\"}",
]


@given(objects, thoughts, before, fences, after)
def test_json_is_found_whatever_surrounds_it(value, thought, start, fence, end):
    for indent in (None, 2):
        reply = thought + start + fence.format(json.dumps(value, indent=indent)) + end
        assert json_values(strip_thinking(reply))[0] == value


@given(objects, st.data())
def test_an_unfinished_object_yields_nothing(value, data):
    text = json.dumps(value)
    assert json_values(text[: data.draw(st.integers(0, len(text) - 1))]) == []


@given(st.sampled_from(CODE), thoughts, before, st.booleans(), after)
def test_code_is_found_whatever_surrounds_it(code, thought, start, fenced, end):
    body = f"```python\n{code}\n```" if fenced else code
    assert extract_code(thought + start + body + end) == code


@given(st.lists(st.sampled_from([*AWKWARD, "def f():", "python", "\0"]) | st.text()).map("".join))
def test_any_text_is_survived(text):
    assert isinstance(extract_code(text), str)
    json.dumps(json_values(text), allow_nan=False)


@given(st.sampled_from(["", "<think>a < b</think>\n", " <thinking></thinking>"]), st.data())
def test_a_stream_hides_thinking_however_it_is_split(thought, data):
    text = thought + "<b>An answer</b>"
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    pieces = []
    stream = AnswerStream(pieces.append)
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        stream(text[start:end])
    assert "".join(pieces) == "<b>An answer</b>"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>never closed", ""),
        ("Done.<think>and more", "Done."),
        ("only closed</think> Done.", "Done."),
        ('It is called "hard</think>\n\nDone.', "Done."),
        ("Write `<think>` first.", "Write `<think>` first."),
        ("  untouched  ", "  untouched  "),
    ],
)
def test_thinking(reply, answer):
    assert strip_thinking(reply) == answer


@pytest.mark.parametrize(
    ("reply", "found"),
    [
        ('{"a": [1, 2,],}', [{"a": [1, 2]}]),
        ("{'a': True, 'b': None}", [{"a": True, "b": None}]),
        ('{"a": NaN}', []),
        ('{"a": 1e999}', []),
        ('First {"a": 1}, or rather {"a": 2}', [{"a": 2}, {"a": 1}]),
    ],
)
def test_near_json(reply, found):
    assert json_values(reply) == found


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("```python\ndef f():\n    pass", "def f():\n    pass"),
        ("def f():\n    pass\n```\nThat is all.", "def f():\n    pass"),
        ("```bash\npip install x\n```\n```py\nx = 1\n```", "x = 1"),
        ("```python\nimport a\n```\n```python\ndef f(): 1\n```", "import a\n\ndef f(): 1"),
        ("```python\ndef f(): 1\n```\nUse:\n```python\nprint(f(), f(), f())\n```", "def f(): 1"),
        ("```python\ndef f(:\n    pass\n```", "def f(:\n    pass"),
    ],
)
def test_untidy_code(reply, code):
    assert extract_code(reply) == code


@pytest.mark.parametrize("unit", ["[", "{'", '{"a":', "```\n", "<think>", "'<think>", "x = (\n"])
def test_a_model_stuck_in_a_loop_yields_no_structure(unit):
    assert not any(isinstance(v, dict | list) for v in json_values(strip_thinking(unit * 500)))
    assert isinstance(extract_code(unit * 500), str)

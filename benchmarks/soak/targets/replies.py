"""Thinking, code and JSON in a model's reply, whole and streamed."""

import contextlib
import json

from benchmarks.soak.targets import LOOP, looped
from sandsmith.core.llm.code_watch import CodeWatch, Enough
from sandsmith.core.llm.replies import AnswerStream, extract_code, json_values, strip_thinking

WORDS = [
    *(LOOP, b"```", b"```python\n", b"~~~", b"\n", b"\r\n", b"    ", b'"""', b"\\", b"**"),
    *(b"<think>", b"</think>", b"<thinking>", b"def run(df):", b"import x\n", b"Here it is:"),
    *(b'{"a":', b"[", b"]", b"}", b",", b"'", b"NaN", b"1e999", b"True", b"\\ud800", b"lambda:"),
]


def seeds():
    return [
        b"<think>Hm.</think>Sure:\n```python\nimport os\n```\n```py\ndef run(df):\n  pass\n```\n",
        b'def run(df):\n    """Say\n    ```\n    """\n    return 1\n```\nThat is all.',
        b"The plan is {'a': [1, 2,], 'b': True} or\n```json\n{\"a\": 1.5,}\n```",
        b"```python\ndef run(df):\n\x1e    x = 1\n\x1e```",
    ]


def check(data):
    text = looped(data).decode(errors="replace")
    assert len(strip_thinking(text)) <= len(text)
    assert isinstance(extract_code(text), str)
    for value in json_values(text):
        json.dumps(value, allow_nan=False)
    heard, step = [], len(text) // 40 + 1
    stream, watch = AnswerStream(heard.append), CodeWatch()
    with contextlib.suppress(Enough):
        for start in range(0, len(text), step):
            stream(text[start : start + step])
            watch(text[start : start + step])
        assert text.endswith("".join(heard))

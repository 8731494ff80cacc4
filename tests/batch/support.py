"""A model server for batches. It is a stand-in: it tests plumbing, and never accuracy."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from sandsmith.workflows.ask.model_size import ANSWERS, TEST
from tests.ask.conftest import _only_value
from tests.ask.test_workflow import PLAN, QUESTION, RIGHT, SECOND
from tests.models.stand_in import StandIn, completion, delta, events, failure


class Model(StandIn):
    """Confirms proposals, declines all else but `QUESTION`, and never writes a program twice.

    `refuses(prompt)` makes it unavailable, and `most` is the most calls that it had at once.
    """

    def __init__(self):
        super().__init__()
        self.refuses, self.seconds, self.most = lambda prompt: False, 0.02, 0
        self._busy, self._lock = 0, threading.Lock()
        self.flags = ("--model", "m", "--base-url", f"{self.url}/v1")
        self.on("/v1/chat/completions", self._reply)

    def _reply(self, request):
        with self._lock:
            self._busy += 1
            self.most = max(self.most, self._busy)
        time.sleep(self.seconds)
        with self._lock:
            self._busy -= 1
        messages = request.body["messages"]
        if self.refuses(messages[-1]["content"]):
            return failure(503, "It is overloaded")
        if form := request.body.get("response_format"):
            schema = form["json_schema"]["schema"]
            if "anyOf" in schema:
                reply = _only_value(schema["anyOf"][1])
            elif messages[0]["content"] == TEST:
                reply = ANSWERS
            else:
                reply = PLAN if QUESTION in messages[-1]["content"] else {"decline": "No."}
            text = json.dumps(reply)
        else:
            code = RIGHT if request.body["seed"] == 1 else SECOND
            text = f"```python\n{code}  # {len(self.requests)}\n```"
        streamed = request.body.get("stream")
        return events(delta(text, "stop"), "[DONE]") if streamed else completion(text)


def write_cases(*cases):
    """A case is a line as it stands, a question about the orchard, or an object."""
    lines = [
        case
        if isinstance(case, bytes)
        else json.dumps(
            {"id": n, "data": "orchard.csv", "question": case} if isinstance(case, str) else case
        ).encode()
        for n, case in enumerate(cases, 1)
    ]
    Path("cases.jsonl").write_bytes(b"\n".join(lines))


def answers(path="out.jsonl"):
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    assert max(Counter(record["id"] for record in records).values(), default=1) == 1
    return {record["id"]: record for record in records}


def start(*arguments, **options):
    command = [sys.executable, "-m", "sandsmith", "batch", "cases.jsonl", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **{**pipes, **options})

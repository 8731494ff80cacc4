"""What `doctor --live` learns from one request to each model."""

import pytest

from sandsmith.app import doctor
from tests.models.stand_in import Response, completion, failure

CHAT = "/v1/chat/completions"


@pytest.fixture
def examine(runtime, server):
    server.on("/v1/models", Response({"data": [{"id": n, "max_model_len": 4096} for n in "ab"]}))

    def run(live, **models):
        made = runtime(base_url=server.url, models=models)
        return dict(made.loop.call(doctor._models(made, live=live)))

    return run


def test_nothing_is_generated_unless_asked(server, examine):
    assert examine(False, reasoning="a")["model a"].ok
    assert not server.bodies(CHAT)


def test_each_model_is_asked_once_and_hides_behind_no_fallback(server, examine):
    ready = completion('["ready"]', reasoning_content="hm")
    server.on(CHAT, lambda r: ready if r.body["model"] == "b" else failure(400, "no credit"))
    report = examine(True, reasoning=["a", "b"], coding=["b", "absent"])
    assert [body["model"] for body in server.bodies(CHAT)] == ["a", "b"]
    assert [name for name, health in report.items() if not health.ok] == [
        "model a, live",
        "model absent",
    ]
    assert "no credit" in report["model a, live"].detail
    assert "it thinks first; prompts are sized for 4,096" in report["model b, live"].detail

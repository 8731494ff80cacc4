"""One question on every sandbox. The model is scripted, so this tests plumbing, not accuracy."""

import json
import os

import pytest

import sandsmith
from tests.ask.tables import orchard

PLAN = {"operation": "aggregate", "metrics": ["mean of yield_kg"], "group_by": ["plot"]}


def ask(mode, **sandbox):
    config = {
        "home": f"home-{mode}",
        "llm": {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": [PLAN]}}},
        "sandbox": {"mode": mode, "timeout_seconds": 120, "memory_limit_mb": 512, **sandbox},
    }
    with sandsmith.Sandsmith(config) as app:
        answer = app.ask("Average yield_kg by plot", "orchard.csv")
    assert answer.status == "answered", answer.errors
    return answer.result, answer.method, answer.warnings


@pytest.fixture
def local_answer():
    (table := orchard()).to_csv("orchard.csv", index=False)
    answer = ask("subprocess")
    found = {row["plot"]: row["mean_yield_kg"] for row in answer[0]["groups"]}
    assert found == pytest.approx(table.groupby("plot")["yield_kg"].mean().to_dict())
    return answer


@pytest.mark.slow
def test_each_cloud_gives_the_local_answer(clouds, local_answer):
    for name, cloud in clouds.items():
        assert ask(name, options={"image": "with-pandas-3"}) == local_answer
        assert cloud.created
        assert not cloud.boxes


@pytest.mark.docker
def test_docker_gives_the_local_answer(local_answer):
    options = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"])  # where the test engine is
    assert ask("docker", options=options) == local_answer

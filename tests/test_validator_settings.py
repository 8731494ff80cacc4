"""What `validation.validators` does, and what a validator that crashes or hangs costs."""

import asyncio
import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from sandsmith import Sandsmith
from sandsmith.core import Candidate, Finding, Trial, ValidationContext, Validator
from sandsmith.core.errors import ConfigError, SandsmithError
from sandsmith.workflows.improve import graph as improve
from sandsmith.workflows.plan import graph as plan
from sandsmith.workflows.validation import check, configured_validators
from tests.workflow_support import Objecting, prompts, rig

__all__ = ["rig"]

THREAD = {"configurable": {"thread_id": "one"}}
TASK = {"task": "Do the job.", "output_dir": "out"}
REPLIES = [{"steps": ["A"]}, "print(99)", "print(42)", "Done."]


class Doing(Validator):
    def __init__(self, work):
        self._work = work

    async def check(self, candidate, context):
        return await self._work(context)


async def crash(context):
    raise KeyError("oops")


def planning(rig, validator, saver=None, **settings):
    validation = {"validators": {"extra": settings}}
    return rig.graph(plan, REPLIES, saver, validator, validation=validation)


def test_a_validator_can_be_lowered_to_a_warning(rig):
    end = planning(rig, Objecting("99", instead="0"), severity="warning").invoke(TASK)
    assert (end["steps"][0]["output"], end["warnings"][0]) == ("99", "Step 1: No 99.")


@pytest.mark.parametrize(("workflows", "output"), [("plan", "42"), (["ask", "build"], "99")])
def test_a_validator_can_be_limited_to_some_workflows(rig, workflows, output):
    end = planning(rig, Objecting("99"), workflows=workflows).invoke(TASK)
    assert end["steps"][0]["output"] == output


def test_a_crash_uses_up_no_attempt_and_the_run_can_be_resumed(rig):
    saver = InMemorySaver()
    with prompts() as sent, pytest.raises(SandsmithError, match="'extra' crashed with KeyError"):
        planning(rig, Doing(crash), saver).invoke(TASK, THREAD)
    assert len(sent) == 2
    (step,) = rig.graph(plan, ["Done."], saver).invoke(None, THREAD)["steps"]
    assert (step["output"], step["attempts"]) == ("99", 1)
    with prompts() as sent, pytest.raises(SandsmithError, match="crashed"):
        rig.graph(improve, ["def f(): pass"], None, Doing(crash)).invoke(
            {"problem_description": "A"}
        )
    assert len(sent) == 1


def test_the_crash_of_a_lowered_validator_is_a_warning(rig):
    end = planning(rig, Doing(crash), severity="warning").invoke(TASK)
    assert (end["status"], "crashed with KeyError" in end["warnings"][0]) == ("done", True)


@pytest.mark.parametrize("blocking", [False, True])
def test_a_validator_that_hangs_is_timed_out_and_its_sandbox_closed(rig, blocking):
    released = threading.Event()

    async def hang(context):
        async with context.open_sandbox():
            await asyncio.sleep(0 if blocking and released.wait(60) else 60)
        return []

    try:
        with pytest.raises(SandsmithError, match=r"validators\.extra\.timeout_seconds"):
            planning(rig, Doing(hang), timeout_seconds=0.5).invoke(TASK)
        assert planning(rig, Objecting("99")).invoke(TASK)["status"] == "done"
        assert rig.open == 0
    finally:
        released.set()


def test_an_added_validator_can_use_sandboxes_and_trials(rig):
    async def run(code, prepare):
        async with rig.sandbox() as box:
            return (await box.run(code)).value

    async def use(context):
        async with context.open_sandbox() as box:
            program = await box.start(["echo", "a"])
            said = [(await box.run("1")).value, (await program.wait()).stdout]
        return [Finding(rule="said", message=repr([*said, await context.trial.run("2", "")]))]

    rig.graph(plan, [], validator=Doing(use))
    trial = Trial(question="", columns=[], output_schema={}, run=run)
    context = ValidationContext(open_sandbox=rig.sandbox, trial=trial)
    (finding,) = rig.loop.call(check(Candidate(""), configured_validators(rig, "ask"), context))
    assert (finding.message, rig.open) == (repr(["1", "a\n", "2"]), 0)


def test_settings_for_a_misspelt_validator_are_refused_before_any_model_is_asked():
    settings = {"validation": {"validators": {"imprts": {"severity": "warning"}}}}
    with Sandsmith(settings) as app, pytest.raises(ConfigError, match="imports"):
        app.build_graph("plan").invoke(TASK)

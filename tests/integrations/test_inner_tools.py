"""LangChain tools that the code of `python_tool` calls as functions."""

import asyncio
import runpy
from typing import Annotated, Literal

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg, StructuredTool, Tool, tool

from sandsmith.core import InputError
from sandsmith.integrations.langchain import python_tool
from tests.integrations.lakes import REPOSITORY


@tool(parse_docstring=True)
def search(query: str, order: Literal["new", "old"] = "new", tags: list[str] | None = None) -> dict:
    """Find notes.

    Args:
        query: Words to look for.
    """
    return {"query": query, "order": order, "tags": tags}


@tool
def whoami(config: RunnableConfig, role: Annotated[str, InjectedToolArg] = "guest") -> str:
    """Name the caller."""
    return f"{config['configurable']['thread_id']} as {role}"


DOUBLE = StructuredTool(
    name="remote-double",
    description="Double a number.",
    args_schema={"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
    func=lambda n: n * 2,
)


def test_the_model_sees_signatures_and_its_code_is_held_to_them(app):
    tools = [search, whoami, DOUBLE, Tool("shout", str.upper, "Shout.")]
    with python_tool(app=app, tools=tools) as run_python:
        assert (
            "def search(query: str, order: Literal['new', 'old'] = 'new', "
            'tags: list[str] | None = None) -> dict:\n    """Find notes.\n    query: Words to'
        ) in run_python.description
        assert "def whoami() -> str" in run_python.description
        replies = {
            "search('x', tags=['a'])": "{'query': 'x', 'order': 'new', 'tags': ['a']}",
            "search('x', 'sideways')": "Input should be 'new' or 'old'",
            "search('x', query='y')": "TypeError: search() got too many arguments.",
            "whoami()": "'ada as guest'",
            "whoami(role='admin')": "TypeError: whoami() has no argument 'role'.",
            "remote_double(4), shout('a')": "(8, 'A')",
            "remote_double('4')": "is not of type 'integer'",
        }
        for code, words in replies.items():
            assert words in run_python.invoke(code, {"configurable": {"thread_id": "ada"}})


def test_an_async_tool_is_awaited_on_the_agents_loop(app):
    async def scenario():
        loop = asyncio.get_running_loop()

        async def same_loop() -> bool:
            """Say where this runs."""
            return asyncio.get_running_loop() is loop

        async with python_tool(app=app, tools=[same_loop]) as run_python:
            return await run_python.ainvoke("same_loop()")

    assert asyncio.run(scenario()) == "True"


def test_tools_that_cannot_work_are_refused_at_once(app):
    @tool
    def needy(state: Annotated[dict, InjectedToolArg]) -> str:
        """Read the graph's state."""

    for tools, words in (([needy], "injected"), ([search, search], "Two"), (["ls"], "neither")):
        with pytest.raises(InputError, match=words):
            python_tool(app=app, tools=tools)


def test_the_example_passes_its_own_check():
    assert runpy.run_path(str(REPOSITORY / "examples/tools_from_code.py"))["verify"]()

"""An agent that calls its tools from one sandboxed program. Needs the `langchain` extra.

    python examples/tools_from_code.py --verify
    python examples/tools_from_code.py --model openai:NAME --base-url URL

The question needs the list of teams and then each team's expenses: 21 tool calls, with every
expense passing through the model. Here the model writes a loop, and reads only the answer.

`--verify` needs no model. It plays one model-written program through the real agent loop and a real
sandbox, which checks the wiring and says nothing of how well a model would do.
"""

import argparse
import random
import sys

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from sandsmith.integrations.langchain import python_tool

QUESTION = "Which team spent the most on travel?"
PROGRAM = """
travel = {
    team: sum(item["amount"] for item in expenses(team) if item["kind"] == "travel")
    for team in teams()
}
print(max(travel, key=travel.get))
"""

# This stands for a database or a service, which the sandbox itself cannot reach.
draw = random.Random(0)
LEDGER = {
    f"team-{number}": [
        {"kind": draw.choice(["travel", "hardware", "food"]), "amount": draw.randint(5, 900)}
        for _ in range(50)
    ]
    for number in range(20)
}


@tool
def teams() -> list[str]:
    """List the names of all teams."""
    return list(LEDGER)


@tool
async def expenses(team: str) -> list[dict]:
    """List a team's expenses. Each has a `kind` (travel, hardware or food) and an `amount`."""
    return LEDGER[team]


def converse(model):
    with python_tool(tools=[teams, expenses]) as run_python:
        agent = create_agent(model, [run_python])
        messages = agent.invoke({"messages": [("user", QUESTION)]})["messages"]
    for message in messages:
        message.pretty_print()
    return messages


def verify():
    class ScriptedModel(GenericFakeChatModel):
        def bind_tools(self, tools, **settings):
            return self

    def travel(team):
        return sum(item["amount"] for item in LEDGER[team] if item["kind"] == "travel")

    call = {"name": "run_python", "args": {"code": PROGRAM}, "id": "1"}
    messages = converse(ScriptedModel(messages=iter([AIMessage("", tool_calls=[call]), "Done."])))
    return [m.text for m in messages if m.type == "tool"] == [max(LEDGER, key=travel)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--base-url", help="the model server's address")
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument("--model", help="a model that can call tools, as LangChain names it")
    how.add_argument("--verify", action="store_true", help="check the wiring, with no model")
    arguments = parser.parse_args()
    if arguments.verify:
        sys.exit(0 if verify() else 1)
    where = {"base_url": arguments.base_url} if arguments.base_url else {}
    converse(init_chat_model(arguments.model, **where))

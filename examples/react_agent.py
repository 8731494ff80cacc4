"""A ReAct agent with a sandboxed interpreter and the registry's tools. Needs the `langchain` extra.

    python examples/react_agent.py --verify
    python examples/react_agent.py --model openai:NAME --base-url URL "Which species is heaviest?"

`--verify` needs no model. It plays a fixed script through the real agent loop and a real sandbox,
which checks the wiring and says nothing of how well a model would do.
"""

import argparse
import csv
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from sandsmith.integrations.langchain import python_tool, registry_tools

DATA = Path(__file__).parent / "data" / "penguins.csv"
SCRIPT = [
    "import pandas as pd\ndf = pd.read_csv('penguins.csv')",
    "df.mass.max()",  # a mistake, to show that an error comes back as a reply
    "int(df.body_mass_g.max())",
    "df.body_mass_g.plot.hist();",
]


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


def converse(model, question):
    with python_tool(files=[DATA], timeout_seconds=60) as run_python:
        agent = create_agent(model, [run_python, *registry_tools(DATA)])
        thread = {"configurable": {"thread_id": "example"}, "recursion_limit": 30}
        messages = agent.invoke({"messages": [("user", question)]}, thread)["messages"]
    for message in messages:
        message.pretty_print()
    return messages


def verify():
    calls = [
        AIMessage("", tool_calls=[{"name": "run_python", "args": {"code": code}, "id": str(n)}])
        for n, code in enumerate(SCRIPT)
    ]
    messages = converse(ScriptedModel(messages=iter([*calls, "Done."])), "The heaviest penguin?")
    loaded, mistake, heaviest, chart = (m for m in messages if m.type == "tool")
    with DATA.open() as file:
        masses = [row["body_mass_g"] for row in csv.DictReader(file)]
    checks = {
        "a silent call reports its status": "exit code 0" in loaded.text,
        "an error reaches the model": "AttributeError" in mistake.text,
        "variables last": heaviest.text == max(filter(str.isdigit, masses), key=int),
        "a figure is an artifact": len(chart.artifact["figures"]) == 1,
    }
    for name, passed in checks.items():
        print("ok    " if passed else "FAILED", name)
    return all(checks.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question", nargs="?", default="Which species is heaviest on average?")
    parser.add_argument("--base-url", help="the model server's address")
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument("--model", help="a model that can call tools, as LangChain names it")
    how.add_argument("--verify", action="store_true", help="check the wiring, with no model")
    arguments = parser.parse_args()
    if arguments.verify:
        sys.exit(0 if verify() else 1)
    where = {"base_url": arguments.base_url} if arguments.base_url else {}
    converse(init_chat_model(arguments.model, **where), arguments.question)

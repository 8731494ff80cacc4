"""The real graph, sandbox and registry, with a model that plays a script."""

import asyncio
import json

import pytest

from sandsmith.app.application import Runtime
from sandsmith.app.workflow_dependencies import ConfiguredParts
from sandsmith.core import Health, ModelProvider, ModelReply
from sandsmith.core.config.schema import Config
from sandsmith.core.llm.client import ModelClient, NamedModel
from sandsmith.registry import Registry
from sandsmith.workflows.ask import graph, model_size, stored_tools
from sandsmith.workflows.ask.answer import answer_from
from tests.ask.tables import orchard


class Player(ModelProvider):
    """Gives prepared replies: `intents` to requests with a schema, and `replies` as code.

    Unless told otherwise, it passes the reading test and confirms what a reader proposes.
    """

    def __init__(self):
        self.replies, self.intents, self.requests = [], [], []
        self.capable, self.pick = True, 1

    async def complete(self, request):
        self.requests.append(request)
        await asyncio.sleep(0)
        schema = request.schema
        if schema is None:
            reply = self.replies.pop(0)
        elif request.messages[0].content == model_size.TEST:
            reply = {key: n * self.capable for key, n in model_size.ANSWERS.items()}
        elif "anyOf" in schema:
            reply = _only_value(schema["anyOf"][self.pick])
        else:
            reply = self.intents.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return ModelReply(text=f"```python\n{reply}\n```" if schema is None else json.dumps(reply))

    async def check(self):
        return Health(ok=True, detail="")


def _only_value(schema):
    if "properties" in schema:
        return {key: _only_value(part) for key, part in schema["properties"].items()}
    return schema["enum"][0] if "enum" in schema else [*map(_only_value, schema["prefixItems"])]


class Desk(ConfiguredParts):
    """Parts with a home of their own, and sandboxes that stay warm between tests."""

    def __init__(self, runtime, home):
        super().__init__(runtime)
        self.player = Player()
        self.home = home
        self.configure()
        self.graph = graph.build(self)

    def configure(self, **settings):
        self.config = Config(home=self.home, **settings)
        self.registry = Registry(self.config)
        self.__dict__.pop("prompts", None)

    async def model(self, role):
        return ModelClient([NamedModel("player", self.player)], max_retries=0)

    def ask(self, question, *replies, data="orchard.csv", **more):
        """A reply that is a dict is an intent. All others are code, in the order of asking."""
        self.player.intents[:] = [reply for reply in replies if isinstance(reply, dict)]
        self.player.replies[:] = [reply for reply in replies if not isinstance(reply, dict)]
        self.state = self.graph.invoke({"user_query": question, "data_path": data, **more})
        return answer_from(self.state)

    def run(self, name, data="orchard.csv", **arguments):
        return self.loop.call(stored_tools.run_tool(self, name, data, arguments))

    def prompts_sent(self):
        return "\n".join(m.content for request in self.player.requests for m in request.messages)

    def steps(self):
        return [step["tool"] for step in self.state["projected_tool_transcript"]]

    def statuses(self):
        return [tool.status for tool in self.registry.tools()]


@pytest.fixture(scope="package")
def runtime(tmp_path_factory):
    runtime = Runtime(
        Config(home=tmp_path_factory.mktemp("shared"), sandbox={"mode": "subprocess"})
    )
    yield runtime
    runtime.close()


@pytest.fixture
def trees(tmp_path):
    table = orchard()
    table.to_csv(tmp_path / "orchard.csv", index=False)
    return table


@pytest.fixture
def desk(runtime, tmp_path, trees):
    return Desk(runtime, tmp_path / "home")

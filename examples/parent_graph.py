"""`ask` as one node of a graph whose state is strict.

python examples/parent_graph.py "Average body mass by species" examples/data/penguins.csv
"""

import operator
import sys
from typing import Annotated, Any

from langgraph.graph import START, StateGraph
from pydantic import BaseModel, ConfigDict

from sandsmith.integrations.parent import tool_generator_node


class State(BaseModel):
    model_config = ConfigDict(extra="forbid")

    instruction: str
    dataset_path: str
    tool_transcript: list[dict[str, Any]] = []
    artifact_log: list[str] = []
    capability_gap: dict[str, Any] | None = None
    errors: Annotated[list[str], operator.add] = []
    warnings: Annotated[list[str], operator.add] = []
    final_artifacts: dict[str, Any] = {}


def main(question, data):
    graph = StateGraph(State)
    graph.add_node("analyse", tool_generator_node())
    graph.add_edge(START, "analyse")
    state = State(**graph.compile().invoke(State(instruction=question, dataset_path=data)))
    if state.errors:
        sys.exit("\n".join(state.errors))
    print(state.final_artifacts["result"])


if __name__ == "__main__":
    main(*sys.argv[1:])

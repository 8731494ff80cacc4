"""A deep agent whose shell and files are in a sandbox. Needs the `deepagents` extra.

python examples/deep_agent.py PROVIDER:MODEL "Write a prime sieve and test it"
"""

import sys

from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend

import sandsmith
from sandsmith.integrations.deepagents import SandsmithBackend


def work(model, task):
    with sandsmith.open_sandbox() as box:
        folder = box.exec(["pwd"]).stdout.strip()
        # deepagents saves long tool results under artifacts_root, and a sandbox's / is read-only.
        backend = CompositeBackend(SandsmithBackend(box), routes={}, artifacts_root=folder)
        agent = create_deep_agent(model, backend=backend, system_prompt=f"Work in {folder}.")
        return agent.invoke({"messages": [("user", task)]})["messages"]


if __name__ == "__main__":
    print(work(*sys.argv[1:])[-1].text)

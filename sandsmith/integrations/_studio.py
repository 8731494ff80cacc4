"""The graphs that langgraph.json serves, under the configuration of the working directory."""

import os

import sandsmith
from sandsmith.core.events import log

if os.environ.get("LANGGRAPH_ALLOW_BLOCKING") == "false":
    log.warning(
        "Runs will fail with BlockingError. Start the server with: langgraph dev --allow-blocking"
    )

ask = sandsmith.build_graph("ask")
improve = sandsmith.build_graph("improve")
plan = sandsmith.build_graph("plan")
build = sandsmith.build_graph("build")

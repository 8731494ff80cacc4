"""The graphs that langgraph.json serves, under the configuration of the working directory."""

import sandsmith

ask = sandsmith.build_graph("ask")
improve = sandsmith.build_graph("improve")
plan = sandsmith.build_graph("plan")
build = sandsmith.build_graph("build")

"""Batch, MCP and the LangChain tools take several tables. The replies are model-written."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

import sandsmith
from sandsmith.cli import build
from sandsmith.integrations.langchain import registry_tools
from tests.ask.test_several_tables import BY_TOWN, PROGRAMS, QUESTION, SALES, TOWNS, as_files

pytestmark = pytest.mark.slow


def test_a_join_made_in_a_batch_serves_mcp_and_langchain(tmp_path):
    replies = [BY_TOWN, *(f"```python\n{program}\n```" for program in PROGRAMS)]
    models = {"reasoning": "scripted", "coding": "scripted"}
    config = {
        "home": str(tmp_path / "home"),
        "llm": {"models": models, "options": {"scripted": {"replies": replies}}},
        "ask": {"model_size": "capable"},
        "sandbox": {"mode": "subprocess"},
    }
    Path("sandsmith.yaml").write_text(json.dumps(config))
    named = dict(zip(("sales", "shops"), as_files(suffix="_may"), strict=True))
    Path("cases.jsonl").write_text(json.dumps({"question": QUESTION, "data": named}))
    done = CliRunner().invoke(build(), ["batch", "cases.jsonl"], catch_exceptions=False)
    assert json.loads(done.stdout)["result"] == TOWNS

    doubled = as_files(SALES * [1, 1, 2], suffix="_june")
    with sandsmith.Sandsmith() as app:
        (tool,) = registry_tools(app=app)
        assert "62" in tool.invoke({"file_path": doubled})

    async def through_mcp():
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "sandsmith", "mcp"], cwd=tmp_path
        )
        async with Client(command) as client:
            return await client.call_tool("analyze_data", {"query": QUESTION, "file_path": named})

    assert asyncio.run(through_mcp()).structured_content["result"] == TOWNS

"""The audit file, OpenTelemetry, and what a listener that fails can do to a run."""

import asyncio
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from sandsmith import Sandsmith
from sandsmith.app.observed_sandbox import ObservedSandbox
from sandsmith.core import ConfigError
from sandsmith.core.config.schema import Config
from sandsmith.payloads.calling import call
from sandsmith.plugins.listeners.opentelemetry import OpenTelemetry
from sandsmith.registry import Registry
from tests.operating.conftest import MEAN

LIGHT = {"preload": []}
AUDITED = {"audit": {"file": "audit.jsonl"}, "sandbox": LIGHT}
SCRIPTED = {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": [MEAN]}}}


def records(event=None):
    every = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    return [record for record in every if event in (None, record["event"])]


def test_the_audit_file_has_the_code_and_its_outcome_and_no_secret(monkeypatch):
    monkeypatch.setenv("ACME_KEY", "hunter-1")
    secrets = {"B": {"value": "hunter-3", "hosts": ["127.0.0.1:1"]}}
    settings = {"env": {"A": "hunter-2"}, "allow_hosts": ["127.0.0.1:1"], "secrets": secrets}
    with Sandsmith(AUDITED) as app, app.open_sandbox(**settings) as box:
        box.run("raise KeyError('hunter-1 hunter-2 hunter-3')", timeout=9)
        box.exec(["sh", "-c", "exit 3"], stdin="hunter-4", env={"C": "hunter-4"})
    assert "hunter" not in Path("audit.jsonl").read_text()
    ran, executed = records("code_started")
    assert ran["code"] == "raise KeyError('[ACME_KEY] [A] [B]')"
    assert (ran["backend"], ran["limits"]["timeout_seconds"]) == ("subprocess", 9)
    assert ran.keys() >= {"time", "run", "user"}
    assert (executed["code"], executed["stdin"]) == ("sh -c 'exit 3'", "[C]")
    first, second = records("code_finished")
    assert (first["call"], first["outcome"], first["error"]) == (ran["call"], "error", "KeyError")
    assert (second["exit_code"], records()[-1]["event"]) == (3, "sandbox_closed")


def test_a_workflows_call_is_recorded_by_its_arguments_with_no_secret():
    async def main():
        async with app.open_async_sandbox(env={"A": 'hunter"\\5'}) as box:
            await call(box, "sandsmith.payloads.plain:absent", {"cells": [{"a": 'hunter"\\5'}]})

    with Sandsmith(AUDITED) as app:
        asyncio.run(main())
    (record,) = records("code_started")
    assert record["code"] == "sandsmith.payloads.plain:absent"
    assert record["arguments"] == {"cells": [{"a": "[A]"}]}


def test_code_does_not_run_unless_it_can_be_recorded():
    with Sandsmith(AUDITED) as app, app.open_sandbox() as box:
        Path("audit.jsonl").unlink()
        Path("audit.jsonl").mkdir()
        with pytest.raises(ConfigError, match=r"The code was not run\. Cannot write the audit"):
            box.run("ran = True")
        Path("audit.jsonl").rmdir()
        assert box.run("'ran' in globals()").value == "False"


def test_processes_that_share_an_audit_file_never_mix_their_lines():
    code = """if True:
        import sys
        from sandsmith.core.events import FileSent
        from sandsmith.plugins.listeners.audit import AuditFile

        audit = AuditFile(AuditFile.Options(file="audit.jsonl"))
        print(flush=True), sys.stdin.read()
        for _ in range(40):
            audit.hear(FileSent(path="p", code=sys.argv[1] * 100_000))
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", code, mark], **pipes) for mark in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert writer.wait(60) == 0
    expected = [mark * 100_000 for mark in "abc" for _ in range(40)]
    assert sorted(record["code"] for record in records()) == expected


def test_a_listener_that_fails_harms_no_run_and_is_reported_once(caplog):
    def broken(event):
        raise KeyError("oops")

    with Sandsmith(AUDITED, listeners=[broken]) as app, app.open_sandbox() as box:
        assert box.run("6 * 7").value == "42"
    assert caplog.text.count("'broken' failed with KeyError") == 1
    assert len(records("code_finished")) == 1


def test_without_listeners_a_sandbox_is_not_wrapped():
    for config, is_wrapped in (({"sandbox": LIGHT}, False), (AUDITED, True)):
        with Sandsmith(config) as app, app.open_sandbox() as box:
            assert isinstance(box._box, ObservedSandbox) == is_wrapped


def test_each_command_is_one_run_whose_id_is_in_the_log(cli, configure, question):
    configure("audit: {file: audit.jsonl}")
    name = json.loads(cli(*question, "--json").stdout)["tool"]["name"]
    cli(*question)  # which takes the quick path of a repeated question
    cli("tools", "run", name, "trees.csv")
    finished = records("run_finished")
    assert [(r["workflow"], r["status"]) for r in finished] == [
        (workflow, "answered") for workflow in ("ask", "ask", "tool")
    ]
    ids = {record["run"] for record in finished}
    assert {record["run"] for record in records("code_started")} == ids
    assert Path("audit.jsonl").stat().st_size < 200_000
    assert Registry(Config()).get(name).code in records("code_started")[-1]["arguments"].values()
    log = Path(".sandsmith/logs/sandsmith.log").read_text().splitlines()
    assert {line.split()[3] for line in log} == ids


def test_a_question_is_one_connected_trace_under_the_callers_span(question):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with (
        Sandsmith({"llm": SCRIPTED}, listeners=[OpenTelemetry(provider=provider)]) as app,
        provider.get_tracer("caller").start_as_current_span("request"),
    ):
        app.ask(*question[1:3])
    spans = exporter.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    parents = {(span.name, span.parent and names[span.parent.span_id]) for span in spans}
    assert len({span.context.trace_id for span in spans}) == 1
    assert [name for name, parent in parents if parent is None] == ["request"]
    assert parents >= {
        ("invoke_agent ask", "request"),
        ("step intent", "invoke_agent ask"),
        ("chat scripted", "step intent"),
        ("execute_tool sandbox.run", "step validate"),
    }
    chat = next(span for span in spans if span.name == "chat scripted")
    assert chat.attributes["gen_ai.usage.input_tokens"] > 0
    assert "height" not in repr([dict(span.attributes) for span in spans])


def test_the_command_line_exports_its_trace_by_otlp(cli, configure, question, monkeypatch):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    configure("""
        listeners:
          enabled: [opentelemetry]
          options: {opentelemetry: {capture_content: true}}
    """)
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        try:
            assert cli(*question).exit_code == 0
        finally:
            server.shutdown()
    ids = {span.span_id for span in spans}
    assert len({span.trace_id for span in spans}) == 1
    assert [span.name for span in spans if span.parent_span_id not in ids] == ["invoke_agent ask"]
    assert question[1] in str(spans)

"""OpenTelemetry spans for runs, steps, model calls and sandbox calls, in its GenAI conventions."""

import json
import os
from collections.abc import Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from sandsmith.core.component import PluginOptions
from sandsmith.core.events import (
    CodeFinished,
    CodeStarted,
    Event,
    ModelCall,
    ModelFailed,
    RunFinished,
    RunStarted,
    SandboxEvent,
    StepFinished,
    StepStarted,
)
from sandsmith.core.listener import Listener


class OpenTelemetry(Listener):
    """Makes one trace of each run, under the caller's own span if there is one."""

    class Options(PluginOptions):
        """The options of the `opentelemetry` listener.

        Attributes:
            capture_content: Also send prompts, replies and code, which may hold users' data.
        """

        capture_content: bool = False

    def __init__(self, options: Any = None, provider: trace.TracerProvider | None = None) -> None:
        """Send to `provider`, to the program's own, or else by OTLP as `OTEL_*` variables say."""
        super().__init__(options)
        self._own: Any = None
        if provider is None and isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            provider = self._own = _exporting_provider()
        self._tracer = trace.get_tracer("sandsmith", tracer_provider=provider)
        self._open: dict[str | None, list[Span]] = {}  # a run's span, and then its step's
        self._calls: dict[str, Span] = {}

    def hear(self, event: Event) -> None:
        match event:
            case RunStarted(workflow=name):
                about = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
                self._open[event.run] = [self._start(f"invoke_agent {name}", event, about)]
            case StepStarted(name=name):
                span = self._start(f"step {name}", event, {"sandsmith.step": name})
                self._open.setdefault(event.run, []).append(span)
            case StepFinished():
                _end(self._pop(event), event, event.error, {})
            case RunFinished():
                _end(self._pop(event), event, event.error, {"sandsmith.status": event.status})
            case ModelCall():
                _end(self._model_span(event), event, None, self._reply(event))
            case ModelFailed():
                _end(self._model_span(event), event, event.error, {})
            case CodeStarted():
                self._calls[event.call] = self._code_span(event)
            case CodeFinished():
                error = None if event.outcome == "ok" else event.error or event.outcome
                _end(
                    self._calls.pop(event.call), event, error, {"sandsmith.outcome": event.outcome}
                )
            case SandboxEvent() if spans := self._open.get(event.run):
                facts = {"sandsmith.sandbox": event.sandbox or ""}
                spans[-1].add_event(type(event).__name__, facts, _nanoseconds(event.time))

    def close(self) -> None:
        if self._own:
            self._own.shutdown()

    def _start(
        self,
        name: str,
        event: Event,
        attributes: Mapping[str, Any],
        kind: SpanKind = SpanKind.INTERNAL,
        seconds_ago: float = 0,
    ) -> Span:
        spans = self._open.get(event.run)
        return self._tracer.start_span(
            name,
            trace.set_span_in_context(spans[-1]) if spans else None,
            kind,
            _known({"sandsmith.run": event.run, **attributes}),
            start_time=_nanoseconds(event.time - seconds_ago),
        )

    def _pop(self, event: Event) -> Span:
        spans = self._open[event.run]
        if len(spans) == 1:
            del self._open[event.run]
        return spans.pop()

    def _model_span(self, event: ModelCall | ModelFailed) -> Span:
        provider, _, model = event.requested.partition(":")
        about = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model or provider,
        }
        name = f"chat {model or provider}"
        return self._start(name, event, about, SpanKind.CLIENT, event.seconds)

    def _reply(self, event: ModelCall) -> dict[str, Any]:
        attributes = {
            "gen_ai.response.model": event.model,
            "gen_ai.response.finish_reasons": [event.stop_reason],
            "gen_ai.usage.input_tokens": event.input_tokens,
            "gen_ai.usage.output_tokens": event.output_tokens,
            "sandsmith.cost": event.cost,
        }
        if self.options.capture_content:
            attributes["gen_ai.input.messages"] = _messages("user", event.prompt)
            attributes["gen_ai.output.messages"] = _messages(
                "assistant", event.reply, finish_reason=event.stop_reason
            )
        return attributes

    def _code_span(self, event: CodeStarted) -> Span:
        tool = f"sandbox.{event.method}"
        content = json.dumps(_known({"code": event.code, "arguments": event.arguments}))
        about = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": event.call,
            "gen_ai.tool.call.arguments": content if self.options.capture_content else None,
            "sandsmith.backend": event.backend,
            "sandsmith.sandbox": event.sandbox,
        }
        return self._start(f"execute_tool {tool}", event, about)


def _end(span: Span, event: Event, error: str | None, attributes: Mapping[str, Any]) -> None:
    span.set_attributes(_known({**attributes, "error.type": error}))
    if error:
        span.set_status(StatusCode.ERROR)
    span.end(_nanoseconds(event.time))


def _known(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


def _messages(role: str, text: str, **more: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}], **more}])


def _exporting_provider() -> trace.TracerProvider:
    """The command line has no program around it to set up the SDK."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    service = os.environ.get("OTEL_SERVICE_NAME") or "sandsmith"
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider

"""Providers with one fault each. They answer from a script, and speak HTTP only to fail."""

import asyncio
import contextlib
import json
import re
import time
from dataclasses import replace

import httpx
import pytest

from sandsmith.conformance_tests.model import CHECKS, ModelRig
from sandsmith.core import (
    ConfigError,
    ContextOverflowError,
    Health,
    Message,
    ModelProvider,
    ModelReply,
    ModelSpec,
    ServiceError,
    TransientError,
    Usage,
)
from tests.conformance.faults import Faults, assert_caught, outcome_of

fault = Faults()


class Sound(ModelProvider):
    async def complete(self, request):
        await self.contact()
        request = self.sent(request)
        read = sum(len(message.content.split()) for message in request.messages)
        if read > 1000:
            raise ContextOverflowError("too long")
        text = "Once upon a time " * 100
        if request.schema:
            greeting = request.schema["properties"]["greeting"]["enum"][0]
            text = json.dumps({"greeting": greeting}, ensure_ascii=False)
        words = re.findall(r"\s*\S+", text)
        pieces = await self.stream(words[: request.max_tokens], request.on_token or len)
        reply = ModelReply(
            text="".join(pieces),
            stop_reason="length" if len(pieces) < len(words) else "stop",
            usage=Usage(input_tokens=read, output_tokens=len(pieces)),
        )
        return replace(reply, **self.report(reply, request))

    def sent(self, request):
        return request

    def report(self, reply, request):
        return {}

    async def stream(self, words, on_token):
        for word in words:
            on_token(word)
            await asyncio.sleep(0)
        return words

    async def contact(self):
        if self.spec.base_url:
            try:
                async with httpx.AsyncClient(trust_env=False, verify=False) as client:
                    answer = await client.get(self.spec.base_url, timeout=self.timeout())
            except httpx.HTTPError as error:
                raise self.lost(error) from error
            raise self.refused(answer)

    def timeout(self):
        return self.spec.timeout_seconds

    def lost(self, error):
        return ServiceError(str(error))

    def refused(self, answer):
        if answer.status_code in (429, 503):
            return TransientError("busy", retry_after=float(answer.headers["retry-after"]))
        return (ConfigError if answer.status_code == 401 else ServiceError)("refused")

    async def check(self):
        try:
            await self.contact()
        except Exception as error:
            return Health(ok=False, detail=str(error))
        return Health(ok=True, detail="ready")


@fault("replies_are_well_formed", "end_turn")
class PassesOnTheVendorsStopReason(Sound):
    def report(self, reply, request):
        return {"stop_reason": "end_turn"}


@fault("a_working_model_is_healthy", "ok=False")
class CallsItselfBroken(Sound):
    async def check(self):
        return Health(ok=False, detail="no such model")


@fault("every_role_reaches_the_model", "system turn")
class DropsSystemMessages(Sound):
    def sent(self, request):
        return replace(request, messages=[m for m in request.messages if m.role != "system"])


@fault("schemas_shape_the_reply", "Once upon")
class DropsTheSchema(Sound):
    def sent(self, request):
        return replace(request, schema=None)


@fault("unicode_survives", "naÃ¯ve")
class DecodesAsLatin1(Sound):
    def report(self, reply, request):
        return {"text": reply.text.encode().decode("latin-1")}


@fault("tokens_stream", "several pieces")
class StreamsAtTheEnd(Sound):
    async def stream(self, words, on_token):
        on_token("".join(words))
        return words


@fault("tokens_stream", "the pieces, joined")
class LosesTheLastPiece(Sound):
    async def stream(self, words, on_token):
        await super().stream(words[:-1], on_token)
        return words


@fault("usage_counts_this_request", "input_tokens=0")
class CountsNothingWhenStreaming(Sound):
    def report(self, reply, request):
        return {"usage": Usage()} if request.on_token else {}


@fault("cut_off_replies_are_flagged", "stop_reason")
class HidesCutOffReplies(Sound):
    def report(self, reply, request):
        return {"stop_reason": "stop"}


@fault("cut_off_replies_are_flagged", "about two tokens")
class IgnoresMaxTokens(Sound):
    def sent(self, request):
        return replace(request, max_tokens=None)


@fault("whole_replies_are_not_flagged", "'length'")
class FlagsEveryReply(Sound):
    def report(self, reply, request):
        return {"stop_reason": "length"}


@fault("concurrent_requests_stay_apart", "a request's text")
class SharesItsBuffer(Sound):
    async def stream(self, words, on_token):
        self.words = words
        await super().stream(words, on_token)
        return self.words


@fault("the_event_loop_keeps_running", "none did")
class BlocksTheLoop(Sound):
    async def stream(self, words, on_token):
        time.sleep(0.033 * len(words))
        return words


@fault("cancelling_stops_generation", "carried on")
class SwallowsCancellation(Sound):
    async def stream(self, words, on_token):
        with contextlib.suppress(asyncio.CancelledError):
            await super().stream(words, on_token)
        return words


@fault("cancelling_stops_generation", "after the call ended")
class GeneratesOnAfterCancellation(Sound):
    async def stream(self, words, on_token):
        return await asyncio.shield(super().stream(words, on_token))


@fault("overflow_is_refused", "after reading 500 tokens")
class CutsLongPrompts(Sound):
    def sent(self, request):
        return replace(request, messages=[Message("user", request.messages[-1].content[:1000])])


@fault("busy_services_raise_transient_errors", "no repeated request")
class RetriesByItself(Sound):
    async def contact(self):
        with contextlib.suppress(TransientError):
            await super().contact()
        await super().contact()


@fault("lasting_failures_are_not_transient", "HTTP 401")
class CallsEverythingTransient(Sound):
    def refused(self, answer):
        return TransientError("failed", retry_after=1)


@fault("a_dead_service_is_reported", "RemoteProtocolError")
class LetsItsClientsErrorsOut(Sound):
    def lost(self, error):
        return error


@fault("a_silent_service_times_out", "still waiting")
class WaitsForEver(Sound):
    def timeout(self):
        return None


@fault("closing_twice_is_harmless", "AttributeError")
class ClosesAConnectionItNeverOpened(Sound):
    async def close(self):
        self.connection.close()


def outcome(plugin, check, folder, patience=30):
    spec = ModelSpec(name="", workdir=folder)
    return outcome_of(CHECKS, check, lambda c: ModelRig(plugin(None, spec), c), patience=patience)


def test_every_check_has_a_plugin_that_fails_it():
    assert {each.check for each in fault} == {check.name for check in CHECKS}


@pytest.mark.parametrize("check", [check.name for check in CHECKS])
def test_the_provider_with_no_fault_passes(check, tmp_path):
    found = outcome(Sound, check, tmp_path)
    assert found.verdict == "passed", found.detail


@fault.each()
def test_the_fault_is_caught(fault, tmp_path):
    patience = 0.5 if fault.plugin is WaitsForEver else 30
    assert_caught(fault, outcome(fault.plugin, fault.check, tmp_path, patience))


def test_a_model_that_is_only_shown_the_schema_is_not_verified(tmp_path):
    class Prompts(Sound):
        def sent(self, request):
            return replace(request.showing_schema(), schema=None)

    assert outcome(Prompts, "schemas_shape_the_reply", tmp_path).verdict == "unverified"


@pytest.mark.parametrize("error", [SystemExit(1), asyncio.CancelledError()])
def test_nothing_that_a_plugin_raises_stops_the_suite(error, tmp_path):
    class Leaves(Sound):
        def sent(self, request):
            raise error

    found = outcome(Leaves, "tokens_stream", tmp_path)
    assert found.verdict == "failed"
    assert type(error).__name__ in found.detail

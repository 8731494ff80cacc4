"""Finds which optional parts of a request a service rejects, and sends it without them."""

import json
import logging
import re
from collections.abc import Awaitable, Callable, Set
from typing import Literal

from sandsmith.core.model import ModelReply, ModelRequest
from sandsmith.models.failures import Refusal

log = logging.getLogger("sandsmith.model")

# "max_tokens" is the older name of the limit on a reply, and "limit" is that limit under any name.
Part = Literal["stream_options", "max_tokens", "limit", "temperature", "seed", "response_format"]

_COMPLAINTS: dict[Part, str] = {
    "stream_options": r"stream_options",
    "max_tokens": r"max_completion_tokens",
    "limit": r"max_(\w+_)?tokens",
    "temperature": r"temperature",
    "seed": r"seed",
    "response_format": r"(response|output)[_ ]format|schema|grammar|structured|output_config",
}
# OpenAI's words when thinking has used up the limit, which it sends as HTTP 400.
_LIMIT_REACHED = "output limit was reached"


class Rejections:
    """Remembers what one model's service has rejected, so that it is not sent again."""

    def __init__(self) -> None:
        self._parts: set[Part] = set()
        # A server that rejects one schema may enforce the next.
        self._schemas: set[str] = set()
        self._limits: set[int] = set()

    async def send(
        self,
        request: ModelRequest,
        optional: Set[Part],
        send_without: Callable[[Set[Part]], Awaitable[ModelReply]],
    ) -> ModelReply:
        """Return the reply to a request. A `Refusal` that blames no `optional` part is raised.

        A limit is rejected for being more than the model can write, so without it the reply is
        still no longer than was asked.
        """
        rejected = self._known_for(request)
        depends_on_prompt = False
        while True:
            try:
                reply = await send_without(rejected)
            except Refusal as refusal:
                if refusal.status == 400 and _LIMIT_REACHED in refusal.text:
                    return ModelReply(text="", stop_reason="length")
                part = _culprit(refusal, request, (optional & _parts_of(request)) - rejected)
                if part is None:
                    raise
                log.info("Asking again without %s. %s", part, refusal)
                rejected.add(part)
                depends_on_prompt |= refusal.is_overflow
            else:
                self._learn(request, rejected - {"limit"} if depends_on_prompt else rejected)
                return reply

    def _known_for(self, request: ModelRequest) -> set[Part]:
        known = set(self._parts)
        if json.dumps(request.schema, default=dict) in self._schemas:
            known.add("response_format")
        if request.max_tokens in self._limits:
            known.add("limit")
        return known

    def _learn(self, request: ModelRequest, parts: set[Part]) -> None:
        self._parts |= parts - {"response_format", "limit"}
        if "response_format" in parts:
            self._schemas.add(json.dumps(request.schema, default=dict))
        if "limit" in parts and request.max_tokens:
            self._limits.add(request.max_tokens)


def _parts_of(request: ModelRequest) -> set[Part]:
    sources: dict[Part, object] = {
        "stream_options": request.on_token,
        "max_tokens": request.max_tokens,
        "limit": request.max_tokens,
        "temperature": request.temperature,
        "seed": request.seed,
        "response_format": request.schema,
    }
    return {part for part, value in sources.items() if value is not None}


def _culprit(refusal: Refusal, request: ModelRequest, sent: Set[Part]) -> Part | None:
    """Name the part of the request that a refusal is about."""
    if refusal.status not in (400, 422, 500, 501):
        return None
    text = refusal.text.lower()
    # Services word this in many ways, but most of them quote the number.
    quotes_limit = refusal.status < 500 and re.search(rf"\b{request.max_tokens}\b", text)
    if "limit" in sent and quotes_limit:
        return "limit"
    suspects = sent & {"limit"} if refusal.is_overflow else sent
    for part, complaint in _COMPLAINTS.items():
        if part in suspects and re.search(complaint, text):
            return part
    return None

"""Keeps a message's text from being read as the model's control tokens.

llama.cpp renders the chat template first and then looks for control tokens in the whole prompt, so
a cell that holds `<|im_end|>` would end the user's turn.
"""

from dataclasses import replace
from typing import Any

from sandsmith.core.model import ModelReply, ModelRequest
from sandsmith.models.chat_completions import ChatCompletions

_BREAK = "\N{INVISIBLE SEPARATOR}"


class PlainTextChat(ChatCompletions):
    """Puts an invisible character inside each such token, and takes it out of the reply."""

    async def _send(
        self, request: ModelRequest, body: dict[str, Any], timeout: float
    ) -> ModelReply:
        given = texts = [message["content"] for message in body["messages"]]
        while tokens := await self._control_tokens(texts, timeout):  # one may hide another
            for token in tokens:
                texts = [text.replace(token, token[0] + _BREAK + token[1:]) for text in texts]
        if texts is given:
            return await super()._send(request, body, timeout)
        messages = [{**m, "content": t} for m, t in zip(body["messages"], texts, strict=True)]
        if listener := request.on_token:
            request = replace(request, on_token=lambda text: listener(text.replace(_BREAK, "")))
        reply = await super()._send(request, {**body, "messages": messages}, timeout)
        return replace(reply, text=reply.text.replace(_BREAK, ""))

    async def _control_tokens(self, texts: list[str], timeout: float) -> list[str]:
        """Ask the model's own tokenizer, since each family spells them differently."""

        async def pieces(text: str, *, control: bool) -> list[str]:
            body = {"content": text, "parse_special": control, "with_pieces": True}
            found = await self.endpoint.json("/tokenize", body, timeout=timeout)
            with self.endpoint.expecting_shape():
                return [str(token["piece"]) for token in found["tokens"]]

        marked = {word for text in texts for word in text.split() if not word.isalnum()}
        words = "\n".join(sorted(marked))
        parsed, plain = await pieces(words, control=True), await pieces(words, control=False)
        return [
            piece
            for piece in sorted(set(parsed) - set(plain))
            if len(piece) > 1
            and piece in words
            # The text beside a control token is split differently too.
            and await pieces(piece, control=True) != await pieces(piece, control=False)
        ]

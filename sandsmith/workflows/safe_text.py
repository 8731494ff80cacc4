"""Makes text from users, models and sandboxes fit to store, and to show to a model."""

import json
from typing import Any

from sandsmith.core.config.schema import Config

_SHORTEST_SECRET = 8


def storable(value: Any) -> Any:
    """Replace lone surrogates, which no checkpoint or prompt can hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def bounded(text: str, most: int) -> str:
    """Keep whole words from the start and the end of a long text, so that no number is cut."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 2].rsplit(None, 1), text[-most // 2 :].split(None, 1)
    return "\n".join([*head[:1], "[... cut ...]", *tail[-1:]])


def without_secrets(text: str, config: Config) -> str:
    """Hide `sandbox.env` and `sandbox.secrets` in code's output, before it is kept or prompted."""
    echoed = {name: secret.value for name, secret in config.sandbox.secrets.items()}
    values = {**config.sandbox.env, **echoed}
    for name, value in sorted(values.items(), key=lambda item: -len(item[1])):
        if len(value) >= _SHORTEST_SECRET:
            # A `repr` escapes quotes and line ends, and a JSON report escapes those again.
            forms = (value, repr(value)[1:-1])
            quoted = (json.dumps(form, ensure_ascii=False)[1:-1] for form in forms)
            for form in sorted({*forms, *quoted}, key=len, reverse=True):
                text = text.replace(form, f"${name}")
    return text

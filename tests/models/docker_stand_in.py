"""Docker Model Runner's routes and plain-text errors, in front of any chat-completions server."""

from tests.models.stand_in import Response

CHAT = "/engines/v1/chat/completions"
TAG = "ai/smollm2:latest"
MISSING = Response("model not found\n", 404, {"Content-Type": "text/plain"})


def imitate_model_runner(server, backend):
    """Serve one model, whose requests `backend` answers."""
    listing = [{"id": "sha256:1", "tags": [TAG], "config": {"architecture": "llama"}}]
    names = ("smollm2", "ai/smollm2", TAG)
    server.on("/models", Response(listing)).on("/engines/_configure", Response(status=202))
    return server.on(CHAT, lambda r: backend(r) if r.body["model"] in names else MISSING)

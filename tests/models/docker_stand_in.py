"""Docker Model Runner's routes and plain-text errors, in front of any chat-completions server."""

from tests.models.stand_in import Response

CHAT = "/engines/v1/chat/completions"
CONFIGURE = "/engines/_configure"
TAG = "ai/smollm2:latest"
MISSING = Response("model not found\n", 404, {"Content-Type": "text/plain"})


def imitate_model_runner(server, backend):
    """Serve one model, whose requests `backend` answers. `server.settings` are that model's."""
    tags = [TAG, "ai/smollm2:135M"]
    listing = [{"id": "sha256:1", "tags": tags, "config": {"architecture": "llama"}}]
    names = ("smollm2", "ai/smollm2", "smollm2:135M", *tags)
    server.settings = {}

    def configure(request):
        if request.method == "POST":  # which replaces every setting
            server.settings = {key: value for key, value in request.body.items() if key != "model"}
            return Response(status=202)
        entries = [
            {"ModelID": "sha256:2", "Mode": "completion", "Config": {"context-size": 1}},
            {"ModelID": "sha256:1", "Mode": "embedding", "Config": {"context-size": 2}},
            {"ModelID": "sha256:1", "Mode": "completion", "Config": server.settings},
        ]
        return Response(entries if server.settings else entries[:2])

    server.on("/models", Response(listing)).on(CONFIGURE, configure)
    return server.on(CHAT, lambda r: backend(r) if r.body["model"] in names else MISSING)

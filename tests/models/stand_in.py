"""A loopback HTTP server that gives prepared responses and records requests.

It tests how the providers speak a protocol, and says nothing about any real service.
"""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: dict
    body: object


@dataclass
class Response:
    """`body` is bytes, text, JSON, or an iterator of bytes. `broken` ends it before its end."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    broken: bool = False


def lines(*messages, **fields):
    return Response("".join(f"{json.dumps(message)}\n" for message in messages), **fields)


def events(*messages, **fields):
    data = (m if isinstance(m, str) else json.dumps(m, ensure_ascii=False) for m in messages)
    body = "".join(f"data: {text}\n\n" for text in data)
    return Response(body, headers={"Content-Type": "text/event-stream"}, **fields)


def completion(text, finish="stop", **turn):
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **turn}}
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    return Response({"choices": [{**choice, "finish_reason": finish}], "usage": usage})


def delta(text, finish=None):
    turn = {"role": "assistant", "content": text}
    return {"choices": [{"index": 0, "delta": turn, "finish_reason": finish}]}


def failure(status, message, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response({"error": {"message": message}}, status, headers)


class StandIn:
    """Each path gives its responses in order, and repeats the last. A function may make one."""

    def __init__(self):
        self.requests = []
        self.disconnected = threading.Event()
        self.closing = threading.Event()
        self._routes = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def on(self, path, *responses):
        self._routes[path] = list(responses)
        return self

    def bodies(self, path):
        return [request.body for request in self.requests if request.path == path]

    def respond(self, request):
        self.requests.append(request)
        queue = self._routes.get(request.path) or [Response("404 page not found", 404)]
        response = queue.pop(0) if len(queue) > 1 else queue[0]
        return response(request) if callable(response) else response

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        owner = self.server.owner
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(content) if content else None
        response = owner.respond(Request(self.command, url.path, url.query, headers, body))
        try:
            self._send(response)
        except OSError:
            owner.disconnected.set()

    do_POST = do_HEAD = do_GET

    def _send(self, response):
        body, headers = response.body, {"Connection": "close", **response.headers}
        if isinstance(body, dict | list):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        if isinstance(body, str):
            body = body.encode()
        if isinstance(body, bytes):
            headers["Content-Length"] = len(body) + response.broken
            body = (chunk for chunk in [body])
        self.send_response(response.status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        with contextlib.closing(body):
            for chunk in body if self.command != "HEAD" else ():
                self.wfile.write(chunk)

    def log_message(self, *args):
        pass

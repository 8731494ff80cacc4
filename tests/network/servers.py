"""The servers that the network tests start on loopback, and clients to run in a sandbox."""

import ast
import contextlib
import hashlib
import io
import random
import select
import socket
import ssl
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent

from sandsmith.core.events import Connection

BLOCK = random.Random(0).randbytes(1 << 20)


class Site(BaseHTTPRequestHandler):
    """Notes each request. It also plays a company's proxy, whose every name is this machine."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(self)
        path = self.path.partition("?")[0]
        if path in self.server.files:
            kind = "text/html" if path.endswith("/") else "application/json"
            self.answer(self.server.files[path], **{"Content-Type": kind})
        elif self.path.startswith("/to/"):
            self.answer(b"", 302, Location=self.path.removeprefix("/to/"))
        elif self.path.startswith("/megabytes/"):
            self.send_response(200)
            self.send_header("Content-Length", int(self.path.rpartition("/")[2]) << 20)
            self.end_headers()
            for _ in range(int(self.path.rpartition("/")[2])):
                self.wfile.write(BLOCK)
                self.server.megabytes_sent += 1
        elif self.path == "/echo":
            self.answer(str(self.headers).encode())
        elif self.headers["Upgrade"]:
            self.send_response(101)
            self.send_header("Upgrade", self.headers["Upgrade"])
            self.end_headers()
            self.wfile.write(self.rfile.readline().upper())
            self.close_connection = True
        else:
            self.answer(b"hello", 404 if self.server.files else 200)

    do_TRACE = do_GET

    def do_POST(self):
        self.server.requests.append(self)
        self.body = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(hashlib.sha256(self.body).hexdigest().encode())

    def do_CONNECT(self):
        self.server.requests.append(self)
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.path.rpartition(":")[2])) as far:
            self.send_response(200)
            self.end_headers()
            ends = {far: self.connection, self.connection: far}
            while data := (ready := select.select(ends, [], [])[0][0]).recv(1 << 16):
                ends[ready].sendall(data)

    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    context = None

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            if self.context:
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, address)


@contextlib.contextmanager
def serving(certificate=None, files=None):
    with Server(("127.0.0.1", 0), Site) as server:
        server.requests, server.files, server.megabytes_sent = [], files or {}, 0
        server.port = server.server_port
        server.address = f"127.0.0.1:{server.port}"
        server.url = f"{'https' if certificate else 'http'}://{server.address}"
        if certificate:
            server.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(server.context)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def package_index(name):
    """Return the files of a Python package index that has one package."""
    wheel, info = io.BytesIO(), f"{name}-1.0.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{name}.py", "answer = 42\n")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    file = f"{name}-1.0-py3-none-any.whl"
    link = f'<!DOCTYPE html><a href="/{file}">{file}</a>'
    return {f"/simple/{name}/": link.encode(), f"/{file}": wheel.getvalue()}


CLIENT = """
import os, socket, ssl, urllib.request
def get(url, data=None, method=None, **headers):
    try:
        request = urllib.request.Request(url, data, headers, method=method)
        return urllib.request.urlopen(request, timeout=60).read().decode()
    except OSError as error:
        return str(error)
def to_proxy():
    return socket.create_connection(("127.0.0.1", os.environ["http_proxy"].rpartition(":")[2]), 60)
def tunnel(target):
    link = to_proxy()
    link.sendall(f"CONNECT {target} HTTP/1.1\\r\\nHost: {target}\\r\\n\\r\\n".encode())
    answer = link.recv(4096)
    assert b" 200 " in answer, answer
    return link
def say(link, text):
    with link:
        link.sendall(text.encode("latin-1"))
        return link.makefile("rb").read().decode()
def ask(link, host, path="/", more=""):
    head = f"GET {path} HTTP/1.1\\r\\nHost: {host}\\r\\nConnection: close\\r\\n"
    return say(link, head + more + "\\r\\n")
def secure(link, name):
    return ssl.create_default_context().wrap_socket(link, server_hostname=name)
"""


def evaluate(box, code):
    """Run code that can use the functions of `CLIENT`, and return its final literal."""
    result = box.run(CLIENT + dedent(code))
    assert result.status == "ok", result.error or result
    return ast.literal_eval(result.value or "None")


def get(box, url, **options):
    return evaluate(box, f"get({url!r}, **{options!r})")


def connections(events):
    return [(e.server, e.port, e.allowed) for e in events if isinstance(e, Connection)]

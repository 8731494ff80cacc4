"""The page check in real Node.js. A small server stands in for Next.js."""

import json
import subprocess
from pathlib import Path

import pytest

from sandsmith.plugins.projects.nextjs import NextJs

pytestmark = pytest.mark.install

APP = """
const pages = { "/": '<a href="/items/1">One</a> <a href="/docs">Docs</a>', "/items/1": "", "/docs": "" };
const handle = (request, response) => response.writeHead(request.url in pages ? 200 : 404).end(pages[request.url]);
module.exports = () => ({ prepare: async () => {}, getRequestHandler: () => handle });
"""  # noqa: E501
START = """
const server = require("node:http").createServer(require("next")().getRequestHandler());
server.listen(process.argv.at(-1), "127.0.0.1");
setTimeout(process.exit, 15000);
"""
DENY = """
require("node:net").%s = function () {
  process.nextTick(() => this.emit("error", new Error("denied")));
  return this;
};
"""


def check(*routes, denied=None):
    files = {
        "node_modules/next/index.js": APP,
        "node_modules/next/dist/bin/next": START,
        ".next/prerender-manifest.json": '{"routes": {}}',
        ".next/app-path-routes-manifest.json": json.dumps({"/page": "/"}),
        "deny.cjs": DENY % denied if denied else "",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    (command,) = NextJs(None).test({}, routes)
    argv = [command.argv[0], "--require", "./deny.cjs", *command.argv[1:]]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60, check=False)
    return done.returncode, done.stdout.splitlines()


@pytest.mark.parametrize("denied", [None, "Server.prototype.listen", "Socket.prototype.connect"])
def test_pages_are_requested_whatever_part_of_the_loopback_is_denied(denied):
    said = ["GET / gave 200", "Error: GET /nowhere gave 404", "GET /items/1 gave 200"]
    assert check("/items/[id]", "/nowhere", "/", denied=denied) == (1, said)


def test_a_route_is_understood_however_the_contract_spells_its_parameter():
    code, said = check("/", "/items/:id", "/items/{id}", "/items/<id>", "/docs/[[...slug]]")
    paths = ["/", *["/items/1"] * 3, "/docs"]
    assert (code, said) == (0, [f"GET {path} gave 200" for path in paths])

"""The built-in kinds on their real toolchains and registries. The replies are scripted."""

import base64
import hashlib
import io
import json
import os
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import sandsmith
from sandsmith.core import Connection, RegistryAccess
from sandsmith.core.events import listening
from sandsmith.plugins.projects.nextjs import NextJs
from sandsmith.workflows.build.context import Context
from tests.build.toy import planned
from tests.workflow_support import EXAMPLES, command, script

pytestmark = pytest.mark.install

CERTIFICATES = os.environ.get("SSL_CERT_FILE") or os.environ.get("NODE_EXTRA_CA_CERTS")
TRUST = ["--ca-file", CERTIFICATES] if CERTIFICATES else []


def build_example(name, kind):
    spec, replies = (EXAMPLES / "build" / f"{name}.{end}" for end in ("md", "replies.yaml"))
    flags = ["--kind", kind, "--out", "out", "--model", f"scripted:{replies}", *TRUST]
    heard = []
    with listening(heard.append):
        done = command("build", spec, *flags, "--sandbox", "subprocess", "--json")
    assert done.exit_code == 0, done.output
    assert {event.allowed for event in heard if isinstance(event, Connection)} == {True}
    end = json.loads(done.stdout)
    assert [attempt["action"] for attempt in end["attempts"]] == ["mechanical", "fix", None]
    assert end["warnings"] == []
    return end


@pytest.mark.timeout(1200)
def test_the_blog_is_built_and_works_in_a_browser(monkeypatch):
    chromium, seen, close = shutil.which("chromium"), {}, Context.close
    assert chromium, "Install Chromium."

    async def browse_first(context):
        """Use the sandbox that passed, where the browser has no network either."""
        if context.built and os.path.exists("out/.sandsmith-logs/attempt-3-test.log"):
            program = Path(__file__).with_name("browse.cjs").read_text()
            result = await context.built.box.exec(["node", "-e", program, chromium], cwd="project")
            assert result.status == "ok", result.stderr
            seen.update(json.loads(result.stdout))
            Path("home.png").write_bytes(await context.built.box.read("project/home.png"))
            (check,) = NextJs(None).test({}, ["/nowhere", "/tags/[tag]"])
            missing = await context.built.box.exec(check.argv, cwd="project", env=check.env)
            assert missing.exit_code == 1
            assert "Error: GET /nowhere gave 404\nError: no page links to" in missing.stdout
        await close(context)

    monkeypatch.setattr(Context, "close", browse_first)
    shared = [path for path in ("/etc/chromium", "/etc/chromium.d") if os.path.exists(path)]
    settings = {"sandbox": {"options": {"read_only_paths": shared}}}
    Path("sandsmith.yaml").write_text(json.dumps({**settings, "build": {"timeout_seconds": 400}}))
    end = build_example("blog", "nextjs")
    assert seen == {
        "title": "Field Notes",
        "posts": ["First frost", "Counting swifts", "An hour at the tide pools"],
        "found": ["An hour at the tide pools"],
        "bold": ["beadlet anemones"],
        "unknown": 404,
        "errors": [],
    }
    versions = {name: version[0] for name, version in end["added_packages"].items()}
    assert versions == {"gray-matter": "^", "marked": "^"}
    assert "pnpm-lock.yaml" in end["files"]
    pages = Path(end["logs"], "attempt-3-test.log").read_text().splitlines()[1:]
    assert pages == [f"GET {path} gave 200" for path in ("/", "/about", "/posts/first-frost")]


def test_the_python_library_is_built():
    end = build_example("durations", "python")
    assert [attempt["reached"] for attempt in end["attempts"]] == ["build", "test", "passed"]
    assert "9 passed" in Path(end["logs"], "attempt-3-test.log").read_text()


@pytest.fixture
def registry():
    """A private npm registry with one package, whose install script leaves a mark."""
    manifest = {"name": "marker", "version": "1.2.3", "scripts": {"postinstall": "touch mark"}}
    content, packed = json.dumps(manifest).encode(), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.add((self.headers["Authorization"], self.headers["Proxy-Authorization"]))
            dist = {
                "tarball": f"http://{server.address}/marker.tgz",
                "shasum": hashlib.sha1(packed.getvalue()).hexdigest(),
            }
            versions = {"1.2.3": {**manifest, "dist": dist}}
            listing = {"name": "marker", "dist-tags": {"latest": "1.2.3"}, "versions": versions}
            pages = {"/marker": json.dumps(listing).encode(), "/marker.tgz": packed.getvalue()}
            self.send_response(200 if self.path in pages else 403)
            self.end_headers()
            self.wfile.write(pages.get(self.path, b""))

        def log_message(self, *said):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.address, server.heard = f"127.0.0.1:{server.server_port}", set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_pnpm_uses_a_private_registry_and_runs_scripts_only_if_allowed(registry):
    kind, wanted = NextJs(None), json.dumps({"dependencies": {"marker": "latest"}}, indent=2)
    with sandsmith.open_sandbox("subprocess", network="all", preload=()) as box:
        if CERTIFICATES:
            box.write("/tmp/ca.pem", Path(CERTIFICATES).read_bytes())
        commands = kind.install({}, RegistryAccess(ca_file=CERTIFICATES and "/tmp/ca.pem"))[:1]
        for allowed in (False, True):
            address = f"http://:a%2Ftoken@{registry.address}"
            access = RegistryAccess(registry=address, allow_scripts=allowed)
            box.write("project/package.json", wanted.encode())
            box.exec(["rm", "-rf", "project/node_modules", "project/pnpm-lock.yaml"])
            private = kind.install({"package.json": wanted}, access)
            for each in (*commands, *(one for one in private if one.argv[0] != "npm")):
                result = box.exec(each.argv, cwd="project", env=each.env)
                assert result.status == "ok", result.stdout + result.stderr
            assert (box.exec(["ls", "project/node_modules/marker/mark"]).status == "ok") == allowed
            commands = []
        assert json.loads(box.read("project/package.json"))["dependencies"] == {"marker": "^1.2.3"}
    assert registry.heard == {("Bearer a/token", None)}


@pytest.mark.parametrize("kind", ["nextjs", "python"])
def test_a_proxy_that_refuses_stops_the_run_and_its_password_is_not_shown(kind, registry):
    flags = script([*planned("a.txt"), "===FILE: a.txt===\n===END FILE==="])
    flags += ["--registry", f"http://you:hunter2@{registry.address}/all"]
    flags += ["--proxy", f"http://me:hunter2hunter2@{registry.address}"]
    done = command("build", "Anything.", "--kind", kind, *flags, "-d")
    assert (done.exit_code, "hunter2" in done.output) == (3, False), done.output
    given = (b"you:hunter2", b"me:hunter2hunter2")
    assert tuple(f"Basic {base64.b64encode(each).decode()}" for each in given) in registry.heard

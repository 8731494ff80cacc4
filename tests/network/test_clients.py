"""Real, unchanged clients in a sandbox, against indexes and servers on the host's loopback."""

import json
import subprocess

import pytest

from tests.network.servers import evaluate, package_index

VALUE = "tok-7f3a9c1e5b2d4086"


@pytest.mark.slow
def test_pip_installs_from_the_allowed_index_and_not_from_another(sandbox, serve, walls):
    allowed = serve("127.0.0.1", files=package_index("first"))
    other = serve("127.0.0.1", files=package_index("second"))
    box = sandbox(**walls, allow_hosts=[allowed.address])
    pip = [evaluate(box, "import sys; sys.executable"), "-m", "pip", "install", "--retries=1"]
    pip += ["--disable-pip-version-check", "--index-url"]
    installed = box.exec([*pip, f"{allowed.url}/simple", "first"])
    assert installed.status == "ok", installed.stderr
    assert evaluate(box, "import first; first.answer") == 42
    refused = box.exec([*pip, f"{other.url}/simple", "second"])
    assert (refused.status, other.requests) == ("error", [])
    assert f"add {other.address} to sandbox.allow_hosts" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
@pytest.mark.parametrize("client", ["requests", "httpx", "curl", "git", "npm"])
def test_a_client_sends_a_secret_over_https(sandbox, serve, isolation, client, tmp_path):
    listing = {"name": "toy", "dist-tags": {"latest": "1.0.0"}}
    listing["versions"] = {"1.0.0": {"name": "toy", "version": "1.0.0", "description": "hello"}}
    files = {"/toy": json.dumps(listing).encode(), **repository(tmp_path)}
    site = serve("api.test", files=files)
    host = f"api.test:{site.port}"
    url, secrets = f"https://{host}", {"TOKEN": {"value": VALUE, "hosts": [host]}}
    options = {"isolation": isolation, "pool_size": 0}
    box = sandbox(options=options, allow_hosts=[host, site.address], secrets=secrets)
    python = evaluate(box, "import sys; sys.executable")
    login = "Authorization: Bearer $TOKEN"
    get = f"{client}.get('{url}/toy', headers={{'Authorization': 'Bearer $TOKEN'}}).text"
    line = {
        "curl": f'curl -sS -H "{login}" {url}/toy',
        "git": f'git -c http.extraHeader="{login}" clone -q {url}/repo && git -C repo log',
        "npm": f"npm view toy description --registry {url} --no-update-notifier "
        "--fetch-retries=0 --fetch-timeout=20000 "
        f"--//{host}/:_authToken=$TOKEN",
    }.get(client, f'{python} -c "import {client}; print({get})"')
    result = box.exec(["sh", "-c", line])
    assert "hello" in result.stdout, result.stderr
    assert {request.headers["Authorization"] for request in site.requests} == {f"Bearer {VALUE}"}


def repository(folder):
    """Return the files by which a plain web server offers a Git repository with one commit."""
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in ("init -q", "commit -q --allow-empty -m hello", "update-server-info"):
        subprocess.run([*git, *words.split()], check=True)
    files = (path for path in (folder / ".git").rglob("*") if path.is_file())
    return {f"/repo/{path.relative_to(folder / '.git')}": path.read_bytes() for path in files}

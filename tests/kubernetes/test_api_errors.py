"""The API server's failures, through the real client and a stand-in server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import sandsmith
from sandsmith.backends.owners import Owner
from sandsmith.core import ConfigError, ServiceError

NO_PODS = (200, {"items": []})


@pytest.fixture
def try_sandbox(tmp_path, monkeypatch):
    monkeypatch.setattr("sandsmith.backends.kubernetes.cluster._ATTEMPTS", 2)

    def try_sandbox(url, **options):
        file = tmp_path / "kube.conf"
        kubeconfig = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": url}}],
            "users": [{"name": "test", "user": {"token": "s3cret"}}],
        }
        if not file.exists():
            file.write_text(json.dumps(kubeconfig))
        options = {"kubeconfig": str(file), "image": "image", "pool_size": 0, **options}
        config = {"home": str(tmp_path), "sandbox": {"mode": "kubernetes", "options": options}}
        with sandsmith.Sandsmith(config) as app:
            app.open_sandbox()

    return try_sandbox


@pytest.fixture
def api():
    """Gives its `replies` in turn, then 404s. A reply of `None` drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.asked.append(self.command)
            if reply := (server.replies.pop(0) if server.replies else (404, {})):
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

        do_GET = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_cluster_that_is_down(try_sandbox, closed_url):
    with pytest.raises(ServiceError, match=f"Cannot reach Kubernetes at {closed_url} .*refused"):
        try_sandbox(closed_url)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"image": None}, "needs sandbox.options.image"),
        ({"kubeconfig": "absent"}, "Cannot get a cluster from absent"),
        ({"context": "absent"}, "Cannot get a cluster from .*absent"),
    ],
)
def test_missing_settings(try_sandbox, closed_url, options, said):
    with pytest.raises(ConfigError, match=said):
        try_sandbox(closed_url, **options)


def test_a_broken_kubeconfig_is_not_quoted(try_sandbox, tmp_path, closed_url):
    (tmp_path / "kube.conf").write_text("token: *s3cret")
    with pytest.raises(ConfigError, match="it is malformed") as caught:
        try_sandbox(closed_url)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("replies", "kind", "said"),
    [
        ([(401, {})], ConfigError, "does not accept these credentials"),
        ([(200, "a login page")], ServiceError, "Cannot reach Kubernetes"),
        ([(429, {}), (503, {"message": "busy"})], ServiceError, r"failed \(503\): busy"),
        ([NO_PODS, (404, {"message": "no namespace"})], ConfigError, "apply -f .*manifests.yaml"),
        ([NO_PODS, (404, {"details": {"kind": "pods"}})], ServiceError, "pod was deleted"),
        ([NO_PODS, (422, {"message": "bad label"})], ConfigError, "refused the sandbox's pod: bad"),
    ],
)
def test_refusals(try_sandbox, api, replies, kind, said):
    api.replies = [*replies, replies[-1]]
    with pytest.raises(kind, match=said):
        try_sandbox(api.url)


def test_a_pod_whose_creation_went_unanswered_is_deleted(try_sandbox, api):
    api.replies = [NO_PODS, None, None]
    with pytest.raises(ServiceError, match="Cannot reach Kubernetes"):
        try_sandbox(api.url)
    assert api.asked == ["GET", "POST", "POST", "DELETE"]


def test_a_pod_that_could_not_be_deleted_is_reaped_by_the_next_run(try_sandbox, api, tmp_path):
    api.replies = [NO_PODS, None, None, None, None]
    with pytest.raises(ServiceError):
        try_sandbox(api.url)
    workdir = tmp_path / "sandboxes/kubernetes"
    (lock,) = workdir.glob("*.lock")
    other = Owner(workdir)
    assert other.left_by_dead_run({**other.labels(), "sandsmith.owner": lock.stem})
    other.release()

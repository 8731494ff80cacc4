"""What is particular to pods, on the cluster that `.ci/kubernetes.sh` starts."""

import base64
import json
import os
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import sandsmith
from sandsmith.backends.kubernetes.backend import KubernetesBackend
from sandsmith.core import ConfigError, UnsupportedError
from tests.sandboxes.support import eventually, host_program

pytestmark = pytest.mark.kubernetes


def name_of(box):
    return box.exec(["cat", "/etc/hostname"]).stdout.strip()


def test_the_pod_is_locked_down_and_removed(cluster, make_app):
    box = make_app().open_sandbox(env={"TOKEN": "s3cret"}, cpu_limit=0.5)
    (pod,) = cluster.pods()
    assert "s3cret" not in json.dumps(pod)
    status = box.exec(["cat", "/proc/self/status"]).stdout
    for line in ("Uid:\t65534", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status
    assert "Read-only" in box.exec(["touch", "/var/tmp/a"]).stderr
    assert "No such" in box.exec(["ls", "/var/run/secrets"]).stderr
    assert "KUBERNETES" not in box.exec(["env"]).stdout
    assert box.exec(["cat", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us"]).stdout == "50000\n"
    box.close()
    eventually(lambda: not cluster.pods())


def test_the_account_has_no_rights_but_the_shipped_ones(cluster):
    def may(*action):
        account = "--as=system:serviceaccount:sandsmith:sandsmith"
        try:
            return cluster.kubectl("auth", "can-i", account, *action) == "yes\n"
        except AssertionError:
            return False

    assert may("create", "pods")
    assert not may("get", "secrets")
    assert not may("patch", "pods")
    assert not may("create", "pods", "--namespace=default")
    with pytest.raises(AssertionError, match='violates PodSecurity "restricted'):
        cluster.kubectl("run", "plain", "--image=sandsmith.invalid/pause:test", "--dry-run=server")


def test_nothing_that_passes_reaches_the_nodes_logs(cluster, make_app):
    box = make_app().open_sandbox()
    result = box.run("import sys; print('private'); print('private', file=sys.stderr)")
    assert result.stdout == result.stderr == "private\n"
    (log,) = cluster.folder.glob(f"var/log/pods/*{name_of(box)}*/sandbox/*.log")
    assert log.read_text() == ""


def test_a_file_on_the_node_is_held_to_the_disk_limit(make_app):
    box = make_app().open_sandbox(disk_limit_mb=4)
    code = "with open('/dev/termination-log', 'wb') as log: log.write(bytes(8 << 20))"
    assert "too large" in box.run(code).error.message


def test_code_that_kills_all_it_can_leaves_a_working_sandbox(make_app):
    box = make_app().open_sandbox()
    assert box.run("import os; os.getppid()").value == "1"  # so the signal stays in the pod
    box.run("import time; os.kill(-1, 9); time.sleep(4)")
    assert box.exec(["sh", "-c", "ps -eo args | grep -c 'le[n]d {'"]).stdout == "0\n"
    assert box.run("6 * 7").value == "42"


def test_the_pool_is_used_once_and_removed(cluster, make_app):
    app = make_app(pool_size=1)

    def use():
        with app.open_sandbox() as box:
            return name_of(box)

    first = use()
    eventually(lambda: [name != first for name in cluster.names()] == [True])
    (spare,) = cluster.names()
    assert use() == spare
    app.close()
    eventually(lambda: not cluster.pods())


def test_a_spare_that_has_used_up_its_allowance_is_replaced(cluster, make_app, monkeypatch):
    monkeypatch.setattr(KubernetesBackend, "spare_seconds", 0.1)
    app = make_app(pool_size=1)
    first = name_of(app.open_sandbox())
    eventually(lambda: len(cluster.names()) == 2)
    (spare,) = set(cluster.names()) - {first}
    assert name_of(app.open_sandbox()) not in (first, spare)
    eventually(lambda: spare not in cluster.names())


def test_an_idle_sandbox_outlasts_its_lease(make_app, monkeypatch):
    monkeypatch.setattr(KubernetesBackend, "lease_seconds", 2)
    box = make_app().open_sandbox()
    time.sleep(5)
    assert box.run("1").value == "1"


def test_a_killed_hosts_pods_end_and_are_reaped(cluster, configure, make_app):
    def phases():
        return [pod["status"]["phase"] for pod in cluster.pods()]

    config = configure(pool_size=1, start_timeout_seconds=15)
    with host_program(config, "1") as host:
        eventually(lambda: phases() == ["Running"] * 2)  # the one in use, and the spare
        host.kill()
    eventually(lambda: set(phases()) <= {"Succeeded", "Failed"}, seconds=40)
    assert len(phases()) == 2
    box = make_app().open_sandbox()
    eventually(lambda: cluster.names() == [name_of(box)])


def test_the_runtime_class_is_used(cluster, make_app):
    with pytest.raises(ConfigError, match='RuntimeClass "gvisor" not found'):
        make_app(runtime_class="gvisor").open_sandbox()
    cluster.add("node.k8s.io/v1", "RuntimeClass", "gvisor", handler="runsc")
    box = make_app(runtime_class="gvisor").open_sandbox()
    assert "gVisor" in box.exec(["dmesg"]).stdout
    assert box.run("import socket; socket.socket()").error.type == "PermissionError"
    result = box.run("import os; x = 1; os.system('setsid sleep 60 & sleep 60')", timeout=2)
    assert (result.status, box.run("x").value) == ("timeout", "1")
    box.close()
    eventually(lambda: not cluster.pods(), seconds=40)


def test_a_pod_that_a_webhook_gave_a_token_is_refused(cluster, configure):
    token = {"name": "identity", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}
    patch = json.dumps([{"op": "add", "path": "/spec/volumes/-", "value": token}])

    class Injector(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = {
                "uid": review.pop("request")["uid"],
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": base64.b64encode(patch.encode()).decode(),
            }
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "api.crt", cluster.folder / "api.key")
    with HTTPServer(None, Injector, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = tls.wrap_socket(cluster.listener("127.0.0.1"), server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        webhook = {
            "name": "injector.sandsmith.invalid",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "objectSelector": {"matchLabels": {"test": cluster.label}},
            "rules": [{**rule, "operations": ["CREATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.socket.getsockname()[1]}",
                "caBundle": base64.b64encode((cluster.folder / "api.crt").read_bytes()).decode(),
            },
        }
        kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
        cluster.add(*kind, f"injector-{os.getpid()}", webhooks=[webhook])
        time.sleep(2)  # the API server takes it up in the background
        with (
            sandsmith.Sandsmith(configure()) as app,
            pytest.raises(UnsupportedError, match="added the volume 'identity'"),
        ):
            app.open_sandbox()
    eventually(lambda: not cluster.pods())

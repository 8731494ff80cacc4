"""Each way in which a cluster fails a sandbox, brought about on a real one."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandsmith.backends.kubernetes.pod import NODE_DISK_MB
from sandsmith.core import ConfigError, ServiceError
from tests.sandboxes.support import eventually

pytestmark = pytest.mark.kubernetes


@pytest.fixture(autouse=True)
def _no_pod_is_left(cluster, make_app):
    yield
    eventually(lambda: not cluster.pods(), seconds=40)


def lost_during_a_call(box, fault):
    """Bring a fault about while code runs, and return the error's message."""
    running = threading.Event()
    code = "import time; print(1); time.sleep(150)"
    with ThreadPoolExecutor() as threads:
        call = threads.submit(box.run, code, timeout=200, on_output=lambda *_: running.set())
        assert running.wait(30)
        fault()
        with pytest.raises(ServiceError, match="sandbox is lost") as caught:
            call.result()
    return str(caught.value)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"cpu_request": 500}, "Insufficient cpu"), ({"node_selector": {"a": "b"}}, "didn't match")],
)
def test_an_unschedulable_pod(make_app, options, cause):
    with pytest.raises(ServiceError, match=f"No node took .* within 3 s: 0/1 nodes .*{cause}"):
        make_app(scheduling_timeout_seconds=3, **options).open_sandbox()


def test_a_failed_pull(cluster, make_app):
    registry = cluster.listener("127.0.0.1")

    def lack_every_image():
        while link := registry.accept()[0]:
            with link:
                link.recv(65536)
                link.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")

    threading.Thread(target=lack_every_image, daemon=True).start()
    image = f"127.0.0.1:{registry.getsockname()[1]}/absent:1"
    with pytest.raises(ServiceError, match=f"could not pull the image {image} .*not found"):
        make_app(image=image, image_pull_policy="Always").open_sandbox()


def test_an_image_that_is_not_on_the_node(make_app):
    with pytest.raises(ServiceError, match=r"could not pull .*ErrImageNeverPull"):
        make_app(image="sandsmith.invalid/absent:1").open_sandbox()


def test_an_image_without_python(make_app):
    with pytest.raises(ServiceError, match=r"did not start: .*not found in \$PATH.* needs python3"):
        make_app(image="sandsmith.invalid/pause:test").open_sandbox()


def test_a_runtime_that_the_node_lacks(cluster, make_app):
    cluster.add("node.k8s.io/v1", "RuntimeClass", "kata", handler="kata")
    with pytest.raises(ServiceError, match=r'within 4 s .*no runtime for "kata"'):
        make_app(runtime_class="kata", start_timeout_seconds=4).open_sandbox()


def test_a_namespace_that_is_not_set_up(make_app):
    with pytest.raises(ConfigError, match=r'cannot list .* "default".*kubectl apply -f'):
        make_app(namespace="default").open_sandbox()


def test_a_full_quota_is_waited_for(cluster, make_app):
    eventually(lambda: not cluster.get("pods")["items"])
    cluster.add("v1", "ResourceQuota", "one", spec={"hard": {"pods": "1"}})
    eventually(lambda: cluster.get("quota", "one")["status"].get("used"))
    box = make_app().open_sandbox()
    with pytest.raises(ServiceError, match=r"no room .*exceeded quota: one"):
        make_app(scheduling_timeout_seconds=1).open_sandbox()
    threading.Timer(2, box.close).start()
    with make_app().open_sandbox() as second:
        assert second.run("1").value == "1"


def test_an_eviction_by_a_drain(cluster, make_app):
    box = make_app().open_sandbox()
    drain = ("drain", "localhost", "--force", "--delete-emptydir-data")
    try:
        said = lost_during_a_call(
            box, lambda: cluster.kubectl(*drain, f"--pod-selector=test={cluster.label}")
        )
    finally:
        cluster.kubectl("uncordon", "localhost")
    assert "its pod was evicted (Eviction API" in said


def test_an_eviction_by_the_kubelet(cluster, make_app):
    box = make_app().open_sandbox()
    (log,) = cluster.folder.glob(f"var/log/pods/*{cluster.names()[0]}*/sandbox/0.log")
    ballast = log.with_name("ballast")
    said = lost_during_a_call(box, lambda: ballast.write_bytes(b"x" * (NODE_DISK_MB + 8 << 20)))
    assert "its pod was evicted (Pod ephemeral local storage usage exceeds" in said


def test_a_deleted_pod(cluster, make_app):
    box = make_app().open_sandbox()
    said = lost_during_a_call(box, lambda: cluster.kubectl("delete", "pod", *cluster.names()))
    assert "its pod was deleted" in said


def test_the_deadline(make_app):
    box = make_app(deadline_seconds=12).open_sandbox()
    assert "deadline_seconds" in lost_during_a_call(box, lambda: None)


# Memory that the watchdog cannot see, so that the kernel has to act. It is 400 MB at most.
UNMAPPED_PAGES = """
import mmap
shared = mmap.mmap(-1, 400 << 20)
for _ in range(400):
    shared.write(bytes(1 << 20))
    shared.madvise(mmap.MADV_DONTNEED)
"""


def test_the_kernels_kill_of_the_code_is_a_result(make_app):
    with make_app().open_sandbox(memory_limit_mb=32, disk_limit_mb=1) as box:
        result = box.run(UNMAPPED_PAGES)
        assert (result.status, result.state_lost) == ("out_of_memory", True)
        assert box.run("1").value == "1"


def test_the_kernels_kill_of_the_pod(make_app, monkeypatch):
    monkeypatch.setattr("sandsmith.backends.kubernetes.pod._GUEST_MEMORY_MB", 0)
    with pytest.raises(ServiceError, match=r"OOMKilled.* 49Mi.*sandbox.memory_limit_mb"):
        make_app().open_sandbox(
            memory_limit_mb=48, disk_limit_mb=1, preload=["scipy.stats", "pandas"]
        )


def test_an_api_server_that_drops_out_and_returns(cluster, make_app):
    app = make_app()
    box = app.open_sandbox()
    with contextlib.ExitStack() as outage:
        said = lost_during_a_call(box, lambda: outage.enter_context(cluster.api_outage()))
        assert "Cannot reach Kubernetes" in said
        with pytest.raises(ServiceError, match="Cannot reach Kubernetes"):
            app.open_sandbox()
    with app.open_sandbox() as again:
        assert again.run("1").value == "1"
    app.close()
    make_app().open_sandbox().close()  # it reaps the pod that could not be deleted

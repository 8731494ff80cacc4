"""The pod's description, the reading of its status, the stream's framing and the filter."""

import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from websocket import ABNF

from sandsmith.backends.kubernetes import entry, pod_status
from sandsmith.backends.kubernetes.options import KubernetesOptions
from sandsmith.backends.kubernetes.pod import SPARE_SECONDS, command, describe, vet
from sandsmith.backends.kubernetes.stream import Channels
from sandsmith.core import SandboxSpec, ServiceError, UnsupportedError


def pod(limits=None, **options):
    spec = SandboxSpec(**{"memory_limit_mb": 512, "disk_limit_mb": 64, **(limits or {})})
    return describe(KubernetesOptions(image="image", **options), spec, ["-c", "guest"], {})


def test_limits_become_resources_and_no_request_exceeds_its_limit():
    small = pod({"cpu_limit": 0.05}, memory_request_mb=9000, cpu_request=2)
    resources = small["spec"]["containers"][0]["resources"]
    assert resources["requests"] == {"memory": "832Mi", "cpu": "50m"}
    assert resources["requests"].items() <= resources["limits"].items()


def test_the_pod_holds_no_secret_and_nothing_that_kubernetes_would_expand():
    described = pod({"env": {"TOKEN": "s3cret"}})
    assert "s3cret" not in repr(described)
    assert "$" not in "".join(described["spec"]["containers"][0]["command"])
    assert described["spec"]["automountServiceAccountToken"] is False


def test_the_exec_request_fits_the_8_kb_line_that_proxies_allow():
    assert len(quote_plus(" ".join(command("lend", network="none")))) < 7500


@pytest.mark.parametrize(("pool_size", "seconds"), [(0, 60), (2, 60 + SPARE_SECONDS)])
def test_time_in_the_pool_is_not_taken_from_the_deadline(pool_size, seconds):
    assert pod(deadline_seconds=60, pool_size=pool_size)["spec"]["activeDeadlineSeconds"] == seconds


@pytest.mark.parametrize(
    "options",
    [{"labels": {"sandsmith.network": "all"}}, {"namespace": "../a"}, {"cpu_request": "nan"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValidationError):
        KubernetesOptions(**options)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"hostNetwork": True}, "set hostNetwork"),
        ({"initContainers": [{"name": "mesh"}]}, "added the container 'mesh'"),
        ({"containers": [{"name": "sandbox", "command": ["agent"]}]}, "changed the command"),
        ({"volumes": [{"name": "tmp", "hostPath": {"path": "/tmp"}}]}, "added the volume 'tmp'"),
        ({"runtimeClassName": "runc"}, "changed the runtime class"),
    ],
)
def test_a_weakened_pod_is_refused(change, said):
    asked = pod(runtime_class="gvisor")
    vet(asked, {"spec": {**asked["spec"], "priority": 0}})
    with pytest.raises(UnsupportedError, match=said):
        vet(asked, {"spec": {**asked["spec"], **change}})


def admitted(asked, **change):
    (container,) = asked["spec"]["containers"]
    rights = {**container["securityContext"], **change.pop("rights", {})}
    changed = {**container, **change, "securityContext": rights}
    return {"spec": {**asked["spec"], "containers": [changed]}}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"envFrom": [{"secretRef": {"name": "keys"}}]}, "a secret"),
        ({"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys"}}}]}, "a secret"),
        ({"livenessProbe": {"exec": {"command": ["true"]}}}, "runs a command"),
        ({"lifecycle": {"preStop": {"exec": {"command": ["true"]}}}}, "runs a command"),
        ({"rights": {"privileged": True}}, "security context"),
        ({"rights": {"allowPrivilegeEscalation": True}}, "security context"),
        ({"rights": {"readOnlyRootFilesystem": False}}, "security context"),
        ({"rights": {"runAsNonRoot": False, "runAsUser": 0}}, "security context"),
        ({"rights": {"capabilities": {}}}, "security context"),
        ({"rights": {"capabilities": {"drop": ["ALL"], "add": ["NET_RAW"]}}}, "security context"),
        ({"rights": {"seccompProfile": {"type": "Unconfined"}}}, "security context"),
    ],
)
def test_a_weakened_container_is_refused(change, said):
    asked = pod()
    with pytest.raises(UnsupportedError, match=said):
        vet(asked, admitted(asked, **change))


def test_a_clusters_harmless_changes_are_accepted():
    asked = pod()
    env = [{"name": "TZ", "value": "UTC"}, {"name": "NODE", "valueFrom": {"fieldRef": {}}}]
    rights = {"runAsUser": 1000, "capabilities": {"drop": ["ALL", "NET_RAW"]}}
    pause = {"preStop": {"sleep": {"seconds": 1}}, "stopSignal": "SIGTERM"}
    assert vet(asked, admitted(asked, env=env, rights=rights, lifecycle=pause)) is None


def having(state=None, **status):
    return {**pod(), "status": {"containerStatuses": [{"state": state or {}}], **status}}


OOM = {"reason": "OOMKilled", "exitCode": 137}
DRAINED = {"type": "DisruptionTarget", "status": "True", "message": "Eviction API: evicting"}


@pytest.mark.parametrize(
    ("found", "said"),
    [
        (None, "deleted"),
        (having({"terminated": OOM}), r"OOMKilled\) under a limit of 832Mi"),
        (having({"terminated": OOM}, conditions=[DRAINED]), r"evicted \(Eviction API"),
        (
            having(reason="Evicted", message="The node was low on memory."),
            "evicted .*low on memory",
        ),
        (having(reason="DeadlineExceeded"), "deadline_seconds"),
        (having(phase="Failed", reason="OutOfpods"), "gave its pod up .OutOfpods"),
        (having({"waiting": {"reason": "ImagePullBackOff"}}), "could not pull the image image"),
        (having({"terminated": {"exitCode": 128, "message": "no such file"}}), "needs python3"),
    ],
)
def test_each_failure_has_its_own_message(found, said):
    with pytest.raises(ServiceError, match=said):
        raise pod_status.start_failure(found)


def test_a_throttled_pull_is_waited_for():
    waiting = {"reason": "ErrImagePull", "message": "pull QPS exceeded"}
    assert pod_status.start_failure(having({"waiting": waiting})) is None


def test_an_end_is_blamed_on_neither_an_earlier_kill_nor_the_codes_own_words():
    ended = having({"terminated": {**OOM, "exitCode": 0, "message": "forged"}})
    assert pod_status.ending(ended) == "its container ended with exit code 0"


@pytest.mark.parametrize(
    ("phase", "minutes", "abandoned"),
    [("Running", 600, False), ("Pending", 59, False), ("Pending", 61, True), ("Failed", 61, True)],
)
def test_another_machines_pod_is_reaped_only_when_old_and_idle(phase, minutes, abandoned):
    found = having(phase=phase)
    created = datetime.now(UTC) - timedelta(minutes=minutes)
    found["metadata"]["creationTimestamp"] = f"{created:%Y-%m-%dT%H:%M:%SZ}"
    assert pod_status.is_abandoned(found) is abandoned


@given(
    st.lists(st.tuples(st.integers(1, 3), st.binary(max_size=300), st.integers(0, 300))),
    st.integers(1, 400),
)
def test_stdout_survives_any_fragments_pings_and_reads(messages, size):
    def frame(final, opcode, data):
        return ABNF(final, 0, 0, 0, opcode, 0, data).format()

    wire = b""
    for channel, data, cut in messages:
        whole = bytes([channel]) + data
        wire += frame(0, ABNF.OPCODE_BINARY, whole[:cut]) + frame(1, ABNF.OPCODE_PING, b"?")
        wire += frame(1, ABNF.OPCODE_CONT, whole[cut:])
    channels = Channels()
    stdout = b"".join(channels.feed(wire[at : at + size]) for at in range(0, len(wire), size))
    assert stdout == b"".join(data for channel, data, _ in messages if channel == 1)
    assert channels.stderr == b"".join(d for channel, d, _ in messages if channel == 2)[-2000:]
    assert bool(channels.owed) == bool(messages)


def confined(network, code, before=""):
    program = f"exec(open({entry.__file__!r}).read(), names := {{'__name__': ''}})\n{before}\n"
    program += f"names['_confine']({network!r})\n{code}"
    return subprocess.run([sys.executable, "-I", "-c", program], capture_output=True, text=True)


def test_the_filter_denies_all_but_unix_sockets():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = (
            "import ctypes, socket; socket.socketpair(); socket.socket(socket.AF_UNIX)\n"
            "libc = ctypes.CDLL(None, use_errno=True); libc.syscall(425, 0, 0)\n"  # io_uring_setup
            "print(ctypes.get_errno())\n"
            f"socket.create_connection({listener.getsockname()})"
        )
        assert confined("all", code).returncode == 0
        denied = confined("none", code)
    assert denied.stdout == "38\n"
    assert "PermissionError" in denied.stderr


def test_a_filter_that_has_no_effect_is_a_refusal():
    done = confined("none", "print('ran')", before="names['_prctl'] = lambda *_: None")
    assert done.stdout == ""
    ended = having({"terminated": {"exitCode": done.returncode, "message": done.stderr}})
    with pytest.raises(UnsupportedError, match=r"cannot prove sandbox.network: none .*no effect"):
        raise pod_status.start_failure(ended)

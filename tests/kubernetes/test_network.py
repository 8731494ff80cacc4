"""`network: none`, on a cluster that ignores NetworkPolicy and under rules that apply it."""

import select
import socket

import pytest

pytestmark = pytest.mark.kubernetes

PROBE = """
import contextlib, socket
for kind, address in {targets}:
    with contextlib.suppress(OSError), socket.socket(type=kind) as link:
        link.settimeout(2)
        link.connect(address)
        link.send(b"hello")
"""
BOTH, NEITHER = [True, True], [False, False]


@pytest.fixture
def reaches(cluster):
    """Has something run the probe, and says whether a TCP and a UDP listener noticed."""

    def reaches(run):
        listeners = [cluster.listener(kind=k) for k in (socket.SOCK_STREAM, socket.SOCK_DGRAM)]
        run(PROBE.format(targets=[(s.type.value, s.getsockname()) for s in listeners]))
        return [bool(select.select([listener], [], [], 0.3)[0]) for listener in listeners]

    return reaches


def ways_in(cluster, box):
    """Return ways to run code in a pod: as code, as a program, and without Sandsmith's filter."""
    name = box.exec(["cat", "/etc/hostname"]).stdout.strip()

    def succeeds(result):
        assert result.status == "ok", result

    return (
        lambda code: succeeds(box.run(code)),
        lambda code: succeeds(box.exec(["python3", "-c", code])),
        lambda code: cluster.kubectl("exec", name, "--", "python3", "-c", code),
    )


def test_the_network_is_denied_whether_or_not_policies_are_applied(cluster, make_app, reaches):
    app = make_app()
    closed = ways_in(cluster, app.open_sandbox(network="none"))
    allowed = ways_in(cluster, app.open_sandbox(network="all"))
    # The third way gets out, so the cluster is ignoring the policy and the filter alone holds.
    assert [reaches(way) for way in closed] == [NEITHER, NEITHER, BOTH]
    assert [reaches(way) for way in allowed] == [BOTH] * 3
    cluster.enforce_policies()
    assert [reaches(way) for way in closed] == [NEITHER] * 3
    assert [reaches(way) for way in allowed] == [BOTH] * 3


def test_every_process_in_the_pod_is_filtered_and_unix_sockets_work(make_app):
    app = make_app()
    code = """
import glob, re
sorted({int(re.search(r"Seccomp_filters:\\t(\\d+)", open(path).read())[1])
        for path in glob.glob("/proc/[0-9]*/status")})
"""
    box = app.open_sandbox()
    assert (box.run(code).value, app.open_sandbox(network="all").run(code).value) == ("[2]", "[1]")
    shared = "import multiprocessing as m\nwith m.Manager() as manager: print(manager.list([1])[0])"
    assert box.exec(["python3", "-c", shared]).stdout == "1\n"

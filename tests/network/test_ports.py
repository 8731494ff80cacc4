"""`forward`, and the loopback that it rests on."""

import errno
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from sandsmith.core import InputError, SandboxClosedError
from tests.network.conftest import settings_for
from tests.network.servers import BLOCK, evaluate
from tests.sandboxes.support import eventually

ECHO = """
    import asyncio, threading
    async def echo(reader, writer):
        writer.write(await reader.read())
        await writer.drain()
        writer.close()
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(echo, "127.0.0.1", 9000))
    threading.Thread(target=loop.run_forever, daemon=True).start()
"""


def echoed(address, data):
    with socket.create_connection(address, 60) as link:
        link.sendall(data)
        link.shutdown(socket.SHUT_WR)
        return link.makefile("rb").read()


def test_a_web_server_inside_is_reached_until_the_sandbox_closes(sandbox, walls):
    box = sandbox(**walls)
    box.write("page.bin", BLOCK * 3)
    host, port = box.forward(8000)
    assert (host, box.forward(8000)) == ("127.0.0.1", (host, port))
    assert echoed((host, port), b"") == b""  # nothing listens yet
    server = box.start(["python3", "-m", "http.server", "8000"])
    eventually(lambda: "Serving HTTP" in server.output())
    assert httpx.get(f"http://{host}:{port}/page.bin", timeout=60).content == BLOCK * 3
    box.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((host, port))
    with pytest.raises(SandboxClosedError):
        box.forward(8000)


def test_connections_and_sandboxes_stay_apart(sandbox, walls):
    box, other = sandbox(**walls), sandbox(**walls)
    evaluate(box, ECHO)
    address = box.forward(9000)
    messages = [BLOCK * 3, *(BLOCK[n : n * 1000] for n in range(1, 150))]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda data: echoed(address, data), messages)) == messages
    assert evaluate(other, "socket.socket().connect_ex(('127.0.0.1', 9000))") == errno.ECONNREFUSED


@pytest.mark.parametrize("port", [0, 65536, "80", True, None])
def test_a_bad_port_is_refused(sandbox, port):
    with pytest.raises(InputError, match="from 1 to 65535"):
        sandbox().forward(port)


def test_the_imitated_loopback_behaves_as_the_kernels_does(sandbox):
    code = """
        def outcome(work, *arguments):
            try:
                return work(*arguments)
            except OSError as error:
                return error.errno
        here = ("127.0.0.1", 7000)
        server = socket.create_server(here)
        client = socket.create_connection(here, 20)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        accepted, peer = server.accept()
        client.sendall(b"ping")
        spare = socket.socket()
        spare.bind(("127.0.0.1", 0))
        [
            server.getsockname(), client.getpeername(), accepted.getsockname(),
            peer[0], accepted.getpeername()[0], accepted.recv(4), spare.getsockname()[1] > 0,
            os.get_blocking(client.fileno()), os.get_blocking(server.fileno()),
            client.get_inheritable(), int(socket.socket(fileno=os.dup(client.fileno())).family),
            outcome(socket.socket().bind, here), outcome(server.getpeername),
            outcome(spare.bind, ("127.0.0.1", 7001)), outcome(client.listen),
            outcome(socket.socket().connect, ("127.0.0.1", 7001)),
            int(socket.socketpair()[0].family), server.close(),
            outcome(socket.socket().connect, here), socket.create_server(here).getsockname(),
        ]
    """
    real, imitated = (
        evaluate(sandbox(**settings_for(w)), code) for w in ("namespaces", "landlock")
    )
    assert imitated == real


def test_the_imitated_loopback_gives_no_way_to_the_host(sandbox, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(path, family=socket.AF_UNIX) as unix,
    ):
        code = f"""
            def as_unix():  # which is what it really is
                return socket.socket(socket.AF_UNIX, fileno=socket.socket().detach())
            def fails(work):
                try:
                    work()
                except OSError:
                    return True
            address = {tcp.getsockname()}
            server = socket.create_server(("0.0.0.0", 0))
            [fails(work) for work in (
                lambda: socket.socket().connect(address),
                lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, address),
                lambda: as_unix().connect({path!r}),
                lambda: as_unix().sendto(b"x", {path!r}),
                lambda: as_unix().bind("\\0sandsmith-test"),
                lambda: socket.socket(type=socket.SOCK_DGRAM),
                lambda: socket.socket(socket.AF_UNIX),
                lambda: os.listdir("../ports"),
                lambda: os.symlink({path!r}, "../ports/2-7000"),
                lambda: open(f"/proc/{{os.getppid()}}/mem", "wb"),
            )]
        """
        assert evaluate(sandbox(**settings_for("landlock")), code) == [True] * 10
        for listener in (tcp, unix):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()

"""Each kind of socket that the Docker SDK may attach, against an echo in Docker's framing."""

import asyncio
import os
import socket
import ssl
import struct
import subprocess
import threading
from types import SimpleNamespace

import pytest

from sandsmith.backends.docker.attachment import Attachment


def plain():
    return socket.socketpair()


def unpollable():
    """Like a named pipe or an SSH channel: a socket's methods, on another class."""
    near, far = socket.socketpair()
    names = ("recv", "sendall", "settimeout", "shutdown", "close")
    return SimpleNamespace(**{name: getattr(near, name) for name in names}), far


def encrypted():
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run(command.split(), check=True, capture_output=True)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain("cert", "key")
    client = ssl.create_default_context(cafile="cert")
    near, far = socket.socketpair()
    later = {"do_handshake_on_connect": False}
    return (
        client.wrap_socket(near, server_hostname="test", **later),
        server.wrap_socket(far, server_side=True, **later),
    )


def echo(far, size):
    with far:
        while size and (data := far.recv(1 << 16)):
            far.sendall(struct.pack("!B3xI", 1, len(data)) + data)
            size -= len(data)


@pytest.mark.parametrize("connect", [plain, unpollable, encrypted])
def test_more_than_a_buffer_passes_both_ways(connect):
    data = os.urandom(2 << 20)
    near, far = connect()
    threading.Thread(target=echo, args=(far, len(data)), daemon=True).start()
    removed = []

    async def converse():
        attachment = Attachment(near, lambda: removed.append(True))
        sending = asyncio.create_task(attachment.send(data))
        heard = b""
        while part := await attachment.receive():
            heard += part
        await sending
        await attachment.destroy()
        return heard

    assert asyncio.run(converse()) == data
    assert removed == [True]

"""The one way into the test cluster's network: a loopback port of the host, relayed to its API.

`open COMMAND...` listens on the host and becomes the command, which inherits the socket.
`serve`, run inside the cluster's network, relays it to the same port there.
"""

import contextlib
import os
import socket
import sys
import threading


def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 18):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def relay(near, address):
    with near, contextlib.suppress(OSError), socket.create_connection(address) as far:
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=copy, args=(far, near))
        back.start()
        copy(near, far)
        back.join()


if sys.argv[1] == "open":
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    listener.set_inheritable(True)
    os.environ.update(DOOR=str(listener.fileno()), PORT=str(listener.getsockname()[1]))
    os.execvp(sys.argv[2], sys.argv[2:])

listener = socket.socket(fileno=int(os.environ["DOOR"]))
while True:
    threading.Thread(target=relay, args=(listener.accept()[0], listener.getsockname())).start()

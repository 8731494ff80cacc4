"""Times a 100 MB download through `allow_hosts` beside the same one under `network: all`.

    python -m benchmarks.network [--rounds 7] [--docker OPTIONS_JSON]

The server is a process of its own on loopback, so no real network hides the proxy's cost. The ways
take turns, and each figure is a median. It exits with 1 if one takes more than twice as long.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import trustme

import sandsmith
from tests.network.servers import serving

MEGABYTES = 100
TARGET = 2.0
DOWNLOAD = """
import shutil, ssl, time, urllib.request
context = ssl.create_default_context(cadata={trusted!r})
if {inspected}:
    context.load_default_certs()
began = time.perf_counter()
with urllib.request.urlopen({url!r}, context=context) as response, open("file", "wb") as file:
    shutil.copyfileobj(response, file, 1 << 20)
    assert file.tell() == {size}
time.perf_counter() - began
"""


def serve(certificate, addresses):
    with serving() as plain, serving(certificate) as secure:
        addresses.put([plain.address, secure.address])
        time.sleep(3600)


def measure(app, backend, addresses, trusted, rounds):
    """Return the median seconds of each download, without the proxy and with it."""
    plain, secure = addresses
    secrets = {"TOKEN": {"value": "benchmark", "hosts": [secure]}}
    with ExitStack() as stack:
        direct, filtered, inspecting = (
            stack.enter_context(app.open_sandbox(**backend, **settings, preload=()))
            for settings in (
                {"network": "all"},
                {"allow_hosts": addresses},
                {"allow_hosts": addresses, "secrets": secrets},
            )
        )
        ways = {
            "HTTP": (f"http://{plain}", filtered),
            "HTTPS": (f"https://{secure}", filtered),
            "HTTPS with a secret": (f"https://{secure}", inspecting),
        }
        for name, (site, box) in ways.items():
            url, inspected = f"{site}/megabytes/{MEGABYTES}", box is inspecting
            code = DOWNLOAD.format(
                url=url, trusted=trusted, inspected=inspected, size=MEGABYTES << 20
            )
            pairs = [(seconds(direct, code), seconds(box, code)) for _ in range(rounds)]
            yield name, *map(statistics.median, zip(*pairs, strict=True))


def seconds(box, code):
    result = box.run(code)
    if result.status != "ok":
        sys.exit(f"The download failed: {result.error or result.status}")
    box.run("import os; os.remove('file')")
    return float(result.value)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--docker", type=json.loads, help="options with network_name: host")
    flags = parser.parse_args()
    backends = {
        name: {"mode": "subprocess", "options": {"isolation": name, "pool_size": 0}}
        for name in ("namespaces", "landlock")
    }
    if flags.docker is not None:
        backends["docker"] = {"mode": "docker", "options": {**flags.docker, "pool_size": 0}}
    issuer, processes = trustme.CA(), multiprocessing.get_context("fork")
    found, trusted, ratios = processes.Queue(), issuer.cert_pem.bytes().decode(), []
    processes.Process(
        target=serve, args=(issuer.issue_cert("127.0.0.1"), found), daemon=True
    ).start()
    addresses = found.get(timeout=60)
    with tempfile.TemporaryDirectory() as home, sandsmith.Sandsmith({"home": home}) as app:
        os.environ["SSL_CERT_FILE"] = str(Path(home, "ca.pem"))
        Path(home, "ca.pem").write_text(trusted)
        print("| Backend | Download | `network: all` | `allow_hosts` | Ratio |")
        for label, backend in backends.items():
            for name, direct, proxied in measure(app, backend, addresses, trusted, flags.rounds):
                ratios.append(proxied / direct)
                print(f"| {label} | {name} | {direct:.3f} s | {proxied:.3f} s | {ratios[-1]:.2f} |")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())

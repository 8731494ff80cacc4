"""`allow_hosts` in real sandboxes. The host's resolver is substituted: see `Network`."""

import hashlib
import socket

import pytest
import trustme

from sandsmith.core import ConfigError, UnsupportedError
from sandsmith.core.events import Connection, Notice
from sandsmith.core.guest.program.frames import MAX_STREAMS
from tests.network.servers import BLOCK, connections, evaluate, get
from tests.sandboxes.support import eventually


def named(server, *names):
    return [server.address, *(f"{name}:{server.port}" for name in names)]


def test_an_allowed_host_is_reached_and_another_is_not(sandbox, serve, walls, heard):
    plain, secure, other = serve(), serve("api.test"), serve()
    box = sandbox(**walls, allow_hosts=[plain.address, *named(secure, "api.test")])
    assert get(box, plain.url) == get(box, f"https://api.test:{secure.port}") == "hello"
    advice = f"add {other.address} to sandbox.allow_hosts"
    for scheme in ("http", "https"):
        assert advice in get(box, f"{scheme}://{other.address}")
    direct = f"socket.socket().connect_ex(('127.0.0.1', {plain.port}))"
    assert evaluate(box, direct) != 0
    assert (len(plain.requests), other.requests) == (1, [])
    assert connections(heard) == [
        ("127.0.0.1", plain.port, True),
        ("api.test", secure.port, True),
        *[("127.0.0.1", other.port, False)] * 2,
    ]
    (notice,) = (event.message for event in heard if isinstance(event, Notice))
    assert advice in notice


def test_a_name_that_is_not_allowed_is_never_looked_up(sandbox, network):
    box = sandbox(allow_hosts=["api.test", "*.files.test"])
    for url in (
        *("http://data.evil.test", "https://api.test.evil.test", "https://evilapi.test"),
        *("https://x.api.test", "https://files.test", "https://xfiles.test", "http://api.test:81"),
    ):
        assert "403" in get(box, url), url
    for line in ("http://api.test@evil.test/", "http://2130706433/", "http://api.test%00/", "/"):
        assert " 400 " in evaluate(box, f"ask(to_proxy(), 'api.test', {line!r})")
    assert network.looked_up == network.attempts == []
    get(box, "https://a.b.FILES.test.")
    assert network.looked_up == ["a.b.files.test"]


def test_a_name_may_not_lead_to_an_address_that_is_not_public(sandbox, network):
    box = sandbox(allow_hosts=["api.test"])
    for address in ("127.0.0.1", "10.1.2.3", "169.254.0.9", "fd00::1", "64:ff9b::a01:203"):
        network.names["api.test"] = [address]
        assert f"add {address} to sandbox.allow_hosts too" in get(box, "https://api.test")
    assert network.attempts == []


def test_the_host_connects_only_to_addresses_that_it_checked(sandbox, network, heard):
    network.names["api.test"] = ["192.168.0.1", "10.1.2.3", "10.200.0.1"]
    box = sandbox(allow_hosts=["api.test", "10.1.0.0/16"])
    assert "502 Sandsmith could not connect to api.test:443" in get(box, "https://api.test")
    assert (network.looked_up, network.attempts) == (["api.test"], [("10.1.2.3", 443)])
    assert heard == [
        Connection(server="api.test", port=443, allowed=True, reason="connection refused")
    ]


def test_the_next_address_is_tried(sandbox, serve, network, heard):
    site = serve()
    network.names["api.test"] = ["::1", "127.0.0.1"]
    box = sandbox(allow_hosts=[*named(site, "api.test"), "::1"])
    assert get(box, f"http://api.test:{site.port}") == "hello"
    assert heard[0].address == "127.0.0.1"


def test_a_redirect_is_checked_like_any_request(sandbox, serve):
    site, other = serve(), serve()
    box = sandbox(allow_hosts=[site.address])
    assert get(box, f"{site.url}/to/{site.url}/") == "hello"
    assert "403" in get(box, f"{site.url}/to/{other.url}/")
    assert other.requests == []


def test_each_request_on_a_connection_is_checked(sandbox, serve, network):
    site, other = serve(), serve()
    box = sandbox(allow_hosts=[site.address])
    text = "".join(
        f"GET {s.url}/ HTTP/1.1\r\nHost: {s.address}\r\n\r\n" for s in (site, site, other)
    )
    answers = evaluate(box, f"say(to_proxy(), {text!r})")
    assert (answers.count("hello"), answers.count(" 403 ")) == (2, 1)
    assert network.attempts == [("127.0.0.1", site.port)]


def test_a_host_header_for_another_server_does_not_get_through(sandbox, serve):
    plain, secure = serve(), serve("api.test")
    box = sandbox(allow_hosts=[plain.address, *named(secure, "api.test")], inspect_tls=True)
    target = f"api.test:{secure.port}"
    for link, host, path in (
        ("to_proxy()", plain.address, f"{plain.url}/"),
        (f"tunnel({plain.address!r})", plain.address, "/"),
        (f"secure(tunnel({target!r}), 'api.test')", target, "/"),
    ):
        assert "Host header names another" in evaluate(box, f"ask({link}, 'evil.test', {path!r})")
        assert "refused" in evaluate(box, f"ask({link}, {host!r}, 'http://evil.test/')")
        assert evaluate(box, f"ask({link}, {host!r}, {path!r})").endswith("hello")
    assert len(plain.requests + secure.requests) == 3


def test_a_tls_name_for_another_server_does_not_get_through(sandbox, serve, heard):
    site = serve("api.test", "evil.test", "127.0.0.1")
    box = sandbox(allow_hosts=named(site, "api.test"))
    code = """
        def reaches(target, name):
            try:
                return ask(secure(tunnel(f"{{target}}:{port}"), name), name).endswith("hello")
            except OSError:
                return False
        [reaches(target, name) for target in ("api.test", "127.0.0.1")
                               for name in ("api.test", "evil.test", "127.0.0.1")]
    """
    assert evaluate(box, code.format(port=site.port)) == [True, False, False, False, False, True]
    assert len(site.requests) == 2
    assert any("names evil.test" in e.message for e in heard if isinstance(e, Notice))


def test_only_http_and_tls_are_carried(sandbox, serve):
    site = serve()
    box = sandbox(allow_hosts=[site.address])
    link, host = f"tunnel({site.address!r})", site.address
    assert "neither HTTP/1 nor TLS" in evaluate(box, f"say({link}, 'SSH-2.0-x\\r\\n\\r\\n')")
    both = "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"
    assert " 400 " in evaluate(box, f"ask({link}, {host!r}, '/', {both!r})")
    assert site.requests == []
    assert evaluate(box, f"ask({link}, {host!r}, '/', 'Upgrade: h2c\\r\\n')").endswith("hello")
    socket_request = f"GET / HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\n\r\nping\n"
    assert evaluate(box, f"say({link}, {socket_request!r})").endswith("\r\n\r\nPING\n")


def test_an_https_url_sent_straight_to_the_proxy_is_verified(sandbox, serve):
    site, impostor = serve("127.0.0.1"), serve("127.0.0.1", issuer=trustme.CA())
    box = sandbox(allow_hosts=[site.address, impostor.address])
    for server, answer in ((site, "hello"), (impostor, "does not trust its certificate")):
        assert answer in evaluate(box, f"ask(to_proxy(), {server.address!r}, {server.url!r})")


@pytest.mark.parametrize("inspect_tls", [False, True])
def test_large_bodies_arrive_whole_both_ways(sandbox, serve, walls, inspect_tls):
    sites = [serve("127.0.0.1")] if inspect_tls else [serve(), serve("127.0.0.1")]
    box = sandbox(**walls, allow_hosts=[s.address for s in sites], inspect_tls=inspect_tls)
    for site in sites:
        code = f"get({site.url!r}, urllib.request.urlopen('{site.url}/megabytes/5').read())"
        assert evaluate(box, code) == hashlib.sha256(BLOCK * 5).hexdigest()


def test_a_very_large_body_arrives_whole_and_nothing_follows_it_unchecked(sandbox, serve):
    site = serve()
    box = sandbox(allow_hosts=[site.address])
    first = f"GET {site.url}/megabytes/9 HTTP/1.1\r\nHost: {site.address}\r\n\r\n"
    code = f"""
        import hashlib
        link = to_proxy()
        link.sendall({first.encode()!r} + b"GET / HTTP/1.1\\r\\nHost: evil.test\\r\\n\\r\\n")
        head, _, body = link.makefile("rb").read().partition(b"\\r\\n\\r\\n")
        b"Connection: close" in head, hashlib.sha256(body).hexdigest()
    """
    assert evaluate(box, code) == (True, hashlib.sha256(BLOCK * 9).hexdigest())
    assert len(site.requests) == 1


def test_a_download_that_is_not_read_holds_back_the_server_and_no_call(sandbox, serve):
    site = serve()
    box = sandbox(allow_hosts=[site.address])
    evaluate(box, f"download = urllib.request.urlopen('{site.url}/megabytes/200')")
    eventually(lambda: site.megabytes_sent)
    for _ in range(100):
        assert box.run("1").value == "1"
    assert site.megabytes_sent < 40  # what the kernel's buffers take, and one window
    assert evaluate(box, "len(download.read(50 << 20))") == 50 << 20


def test_connections_past_the_limit_wait_for_their_turn(sandbox, serve):
    site = serve()
    box = sandbox(allow_hosts=[site.address])
    request = f"GET {site.url}/ HTTP/1.0\r\n\r\n".encode()
    code = f"""
        import select
        idle = [to_proxy() for _ in range({MAX_STREAMS})]
        late = to_proxy()
        late.sendall({request!r})
        waited = not select.select([late], [], [], 0.2)[0]
        idle.pop().close()
        waited, say(late, "")[-5:]
    """
    assert evaluate(box, code) == (True, "hello")


def test_closing_the_sandbox_ends_its_connections(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        box = sandbox(allow_hosts=[address])
        evaluate(box, f"link = tunnel({address!r})")
        with silent.accept()[0] as connection:
            box.close()
            connection.settimeout(20)
            assert connection.recv(1) == b""


def test_code_still_reaches_its_own_servers(sandbox, walls, heard):
    box = sandbox(**walls, allow_hosts=["api.test"])
    code = """
        import http.server, threading
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        open("page", "w").write("inside")
        [get(f"http://{host}:{server.server_port}/page") for host in ("127.0.0.1", "localhost")]
    """
    assert evaluate(box, code) == ["inside"] * 2
    assert connections(heard) == []


def test_the_proxy_outlasts_a_restore_and_a_dead_interpreter(sandbox, serve, walls):
    site = serve()
    box = sandbox(**walls, allow_hosts=[site.address])
    saved = box.snapshot()
    assert box.run("import os; os._exit(1)").state_lost
    assert get(box, site.url) == "hello"
    box.restore(saved)
    assert get(box, site.url) == "hello"


def test_a_spare_sandbox_gets_the_rules_of_whoever_takes_it(sandbox, serve):
    first, second = serve(), serve()
    for allowed, refused in ((first, second), (second, first), (first, second)):
        box = sandbox(allow_hosts=[allowed.address], options={"pool_size": 1})
        assert (get(box, allowed.url), get(box, refused.url)[:14]) == ("hello", "HTTP Error 403")


@pytest.mark.parametrize("secure_proxy", [False, True])
def test_the_hosts_own_proxy_is_used(sandbox, serve, network, monkeypatch, secure_proxy):
    company = serve("127.0.0.1") if secure_proxy else serve()
    site, near = serve("api.test"), serve()
    address = company.url.replace("//", "//me:p%40ss@")
    for name in ("HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(name, address)
    monkeypatch.setenv("no_proxy", "near.test")
    network.names |= {"api.test": socket.gaierror(), "inner.test": ["10.1.2.3"]}
    box = sandbox(allow_hosts=["api.test:*", "inner.test", *named(near, "near.test")])
    for url in (
        f"https://api.test:{site.port}",
        "http://api.test/a",
        f"http://near.test:{near.port}",
    ):
        assert get(box, url) == "hello"
    assert "403" in get(box, "https://inner.test")
    seen = [(r.command, r.path, r.headers["Proxy-Authorization"]) for r in company.requests]
    assert seen == [
        ("CONNECT", f"api.test:{site.port}", "Basic bWU6cEBzcw=="),
        ("GET", "http://api.test/a", "Basic bWU6cEBzcw=="),
    ]
    assert "Proxy-Authorization" not in site.requests[0].headers
    assert "p%40ss" not in evaluate(box, "str(os.environ)")


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(sandbox, serve, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://me:hunter2@127.0.0.1:1")
    with pytest.raises(ConfigError, match=r"sandbox\.proxy") as caught:
        sandbox(allow_hosts=["api.test"])
    assert "hunter2" not in str(caught.value)
    company = serve()
    box = sandbox(allow_hosts=["api.test", "127.0.0.1"], proxy=company.url)
    assert get(box, "http://api.test") == "hello"


def test_what_cannot_be_enforced_is_refused(sandbox):
    with pytest.raises(UnsupportedError, match=r"allow_hosts cannot be enforced with .*network"):
        sandbox(allow_hosts=["api.test"], network="all")
    with pytest.raises(UnsupportedError, match=r"allow_hosts cannot be enforced with .*isolation"):
        sandbox(allow_hosts=["api.test"], options={"isolation": "none"})

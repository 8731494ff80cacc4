import base64
import logging

import pytest
import trustme

from sandsmith.core import ConfigError
from sandsmith.core.config.loading import load_config
from tests.network.servers import evaluate, get

VALUE = "tok-7f3a9c1e5b2d4086"


def token_for(*hosts):
    return {"TOKEN": {"value": VALUE, "hosts": hosts}}


def placeholder(box):
    return evaluate(box, "os.environ['TOKEN']")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_only_the_named_host_gets_the_value(sandbox, serve, walls, scheme, heard, caplog):
    caplog.set_level(logging.DEBUG)
    site = serve("api.test", "other.test") if scheme == "https" else serve()
    box = sandbox(**walls, allow_hosts=["*.test:*", site.address], secrets=token_for("api.test"))
    stand_in = placeholder(box)
    api, other = (f"{scheme}://{name}.test:{site.port}" for name in ("api", "other"))
    for url in (api, other, f"{api}/to/{other}/"):
        assert get(box, url, Authorization=f"Bearer {stand_in}") == "hello"
    sent = [request.headers["Authorization"].split()[1] for request in site.requests]
    assert sent == [VALUE, stand_in, VALUE, stand_in]
    assert VALUE not in f"{evaluate(box, 'dict(os.environ)')} {heard} {caplog.text}"


def test_the_value_is_nowhere_in_the_interpreters_memory(sandbox, serve):
    site = serve("127.0.0.1")
    box = sandbox(
        allow_hosts=[site.address], secrets=token_for("127.0.0.1"), env={"OPEN": "ctl-" + VALUE[4:]}
    )
    assert get(box, site.url, Key=placeholder(box)) == "hello"
    code = f"""
        import re
        found = set()
        with open("/proc/self/mem", "rb", 0) as memory:
            for place, rights, *_ in map(str.split, open("/proc/self/maps").readlines()):
                if rights.startswith("rw"):
                    start, end = (int(edge, 16) for edge in place.split("-"))
                    found.update(re.findall(rb"(ctl|tok)-{VALUE[4:]}", os.pread(memory.fileno(), end - start, start)))
        found
    """  # noqa: E501
    assert evaluate(box, code) == {b"ctl"}


def test_the_value_goes_into_headers_only(sandbox, serve):
    site = serve()
    box = sandbox(allow_hosts=[site.address], secrets=token_for(site.address))
    stand_in = placeholder(box)
    basic = base64.b64encode(f"me:{stand_in}".encode()).decode()
    get(box, f"{site.url}/?key={stand_in}", data=stand_in.encode(), Authorization=f"Basic {basic}")
    get(box, site.url, method="TRACE", Key=stand_in)
    posted, traced = site.requests
    assert base64.b64decode(posted.headers["Authorization"][6:]).decode() == f"me:{VALUE}"
    assert (posted.path, posted.body) == (f"/?key={stand_in}", stand_in.encode())
    assert traced.headers["Key"] == stand_in


def test_a_server_that_cannot_prove_its_name_gets_nothing(sandbox, serve):
    sites = [serve("api.test", issuer=trustme.CA()), serve("other.test")]
    box = sandbox(allow_hosts=["api.test:*", "127.0.0.1"], secrets=token_for("api.test"))
    for site in sites:
        answer = get(box, f"https://api.test:{site.port}", Key=placeholder(box))
        assert "does not trust its certificate" in answer
        assert site.requests == []


def test_a_secret_allows_no_host_by_itself(sandbox, network):
    box = sandbox(secrets=token_for("api.test"))
    assert "add api.test to sandbox.allow_hosts" in get(box, "https://api.test")
    assert network.looked_up == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"secrets": {"TOKEN": VALUE}}, "takes keys"),
        ({"secrets": {"TOKEN": {"value": VALUE}}}, "TOKEN.hosts"),
        ({"secrets": token_for()}, "needs hosts"),
        ({"secrets": token_for(f"https://me:{VALUE}@api.test")}, "is a URL"),
        ({"secrets": {"TOKEN": {"value": f"{VALUE}\n", "hosts": "a.test"}}}, "line break"),
        ({"secrets": {"A B": {"value": VALUE, "hosts": "a.test"}}}, "name must be"),
        ({"secrets": token_for("a.test"), "env": {"TOKEN": VALUE}}, "also in sandbox.env"),
        ({"secrets": token_for("a.test"), "network": "all"}, "cannot be enforced"),
    ],
)
def test_a_mistake_is_explained_without_the_value(sandbox, settings, words):
    with pytest.raises(ConfigError, match=words) as caught:
        sandbox(**settings)
    assert VALUE not in str(caught.value)


def test_a_variable_can_supply_the_value_for_the_hosts_in_a_file(tmp_path, monkeypatch):
    (tmp_path / "sandsmith.yaml").write_text("sandbox: {secrets: {API_TOKEN: {hosts: a.test}}}")
    monkeypatch.setenv("SANDSMITH_SANDBOX__SECRETS__API_TOKEN__VALUE", VALUE)
    config = load_config()
    spec = config.sandbox.spec()
    assert (spec.secrets["API_TOKEN"].value, spec.secrets["API_TOKEN"].hosts) == (
        VALUE,
        ("a.test",),
    )
    assert VALUE not in f"{config!r} {spec!r}"

"""Allowed hosts and secrets as `run`, `plan` and `build` offer them. The replies are scripted."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import sandsmith
from sandsmith.backends.subprocess.backend import SubprocessBackend
from sandsmith.core import ProjectCommand, UnsupportedError
from sandsmith.integrations import _replies
from tests.build.conftest import toy_plugin
from tests.build.toy import Toy, blocks, planned
from tests.workflow_support import QUICK, command, prompts, script

__all__ = ["toy_plugin"]

VALUE = "tok-7f3a9c1e5b2d4086"
BUILD = ["build", "A toy.", "--kind", "toy", "--out", "out", "--json"]


def configure(**sandbox):
    settings = {**QUICK, "sandbox": QUICK["sandbox"] | sandbox, "audit": {"file": "audit.jsonl"}}
    Path("sandsmith.yaml").write_text(json.dumps(settings))


def audited(event):
    lines = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == event]


def fetching(*urls):
    return f"from urllib.request import urlopen\nfor url in {urls}: print(urlopen(url).read())"


def test_the_flag_adds_to_the_config_and_every_connection_is_audited(serve):
    configured, flagged, other = serve(), serve(), serve()
    configure(allow_hosts=[configured.address])
    code = fetching(configured.url, flagged.url, other.url)
    done = command("run", "-c", code, "--allow-host", flagged.address)
    assert (done.exit_code, done.stdout.count("hello"), other.requests) == (1, 2, [])
    assert f"add {other.address} to sandbox.allow_hosts" in done.stderr
    (opened,) = audited("sandbox_opened")
    assert opened["limits"]["allow_hosts"] == [configured.address, flagged.address]
    assert [(e["port"], e["allowed"], e["sandbox"]) for e in audited("connection")] == [
        (site.port, site is not other, opened["sandbox"]) for site in (configured, flagged, other)
    ]


@pytest.mark.parametrize("words", [["run", "-c", "1"], ["plan", "Count."], ["build", "A toy."]])
def test_a_url_in_place_of_a_host_is_explained(words):
    done = command(*words, "--allow-host", "https://me:hunter2@api.test/")
    assert (done.exit_code, "hunter2" in done.output) == (2, False)
    assert "is a URL, not a host" in done.stderr


def test_plan_uses_a_secret_that_is_kept_nowhere_even_if_the_host_echoes_it(serve, monkeypatch):
    site = serve()
    step = f"""import os, urllib.request
request = urllib.request.Request("{site.url}/echo", headers={{"Key": os.environ["LOGIN"]}})
print(urllib.request.urlopen(request).read().decode())"""
    flags = script([{"steps": ["Fetch."]}, step, "Fetched."])
    configure(secrets={"LOGIN": {"hosts": [site.address]}})
    monkeypatch.setenv("SANDSMITH_SANDBOX__SECRETS__LOGIN__VALUE", VALUE)
    with prompts() as sent:
        done = command("plan", "Fetch.", "--allow-host", site.address, *flags, "--json", "-d")
    assert done.exit_code == 0, done.output
    assert [request.headers["Key"] for request in site.requests] == [VALUE]
    assert "Key: $LOGIN" in json.loads(done.stdout)["steps"][0]["output"]
    assert f"can be reached, over HTTP or HTTPS: {site.address}" in str(sent[0])
    assert "LOGIN is a credential" in str(sent[1])
    kept = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert VALUE not in f"{kept} {sent} {done.output}"


def test_a_resumed_plan_keeps_its_hosts_and_asks_before_it_repeats_a_request(serve):
    site = serve()
    flags = script([{"steps": ["Fetch.", "Count."]}, fetching(site.url)])
    stopped = command("plan", "Fetch.", "--allow-host", site.address, *flags)
    resume = stopped.stderr.partition("Continue it with: sandsmith ")[2].split("\n")[0].split()
    script(["print(1)", "It is 1."])
    assert "--replay" in command(*resume).stderr
    assert len(site.requests) == 1
    assert (command(*resume, "--replay").exit_code, len(site.requests)) == (0, 2)


@pytest.fixture
def toolchain(toy_plugin, monkeypatch):
    """Have the toy kind name a registry and fetch some URLs as it installs. Returns the flags."""

    def set_up(registry, *urls):
        async def registries(self, box):
            return [registry, "/a/folder"]

        def install(self, files, access):
            env = {"http_proxy": access.proxy} if access.proxy else {}
            fetch = ProjectCommand("fetch", [sys.executable, "-ISc", fetching(*urls)], env)
            return [fetch, *plain(self, files, access)]

        plain = Toy.install
        monkeypatch.setattr(Toy, "registries", registries)
        monkeypatch.setattr(Toy, "install", install)
        monkeypatch.setattr(Toy, "blames_project", lambda self, log: False)
        return script([*planned(), blocks(a="x")])

    return set_up


def test_build_reaches_its_registry_and_another_host_only_once_allowed(
    toolchain, serve, monkeypatch
):
    registry, other = serve(), serve()
    url = f"http://packages.test:{registry.port}/simple"  # whose address is not a public one
    flags = toolchain(url, url, other.url)
    offline = shlex.join([sys.executable, "-ISc", fetching(other.url)])
    monkeypatch.setattr(Toy, "testing", f"! {offline}")
    stopped = command(*BUILD, *flags)
    assert (stopped.exit_code, len(registry.requests), other.requests) == (3, 1, [])
    assert f"refused a connection to {other.address}" in stopped.stderr
    resume = stopped.stderr.partition("Continue it with: sandsmith ")[2].split("\n")[0].split()
    assert command(*resume, "--allow-host", other.address).exit_code == 0
    assert len(other.requests) == 1


def test_the_users_registry_takes_the_place_of_the_default(toolchain, serve):
    default, own = serve(), serve()
    done = command(*BUILD, *toolchain(default.url, own.url, default.url), "--registry", own.url)
    assert (done.exit_code, len(own.requests), default.requests) == (3, 1, [])


def test_the_password_of_builds_proxy_stays_on_the_host(toolchain, serve, monkeypatch):
    company = serve()
    flags = toolchain("http://packages.test", "http://packages.test/a")
    monkeypatch.setattr(Toy, "installing", f"! env | grep hunter2 || exit 1; {Toy.installing}")
    done = command(*BUILD, *flags, "--proxy", f"http://me:hunter2@{company.address}")
    assert done.exit_code == 0, done.output
    (request,) = company.requests
    assert request.headers["Proxy-Authorization"] == "Basic bWU6aHVudGVyMg=="


def test_build_has_the_whole_network_if_asked(toolchain, serve):
    flags = toolchain(serve().url, serve().url)
    configure(network="all")
    assert json.loads(command(*BUILD, *flags).stdout)["status"] == "done"


def test_a_backend_that_cannot_filter_builds_with_a_warning_unless_hosts_were_named(
    toolchain, serve, monkeypatch
):
    monkeypatch.setattr(SubprocessBackend, "filters_network", False)
    site = serve()
    flags = toolchain(site.url, site.url)
    refused = command(*BUILD, *flags, "--allow-host", site.address)
    assert (refused.exit_code, site.requests) == (2, [])
    end = json.loads(command(*BUILD, *flags).stdout)
    assert end["status"] == "done"
    assert ["installed with all of it" in warning for warning in end["warnings"]] == [True]


def test_a_backend_that_knows_nothing_of_allowed_hosts_is_not_given_them(monkeypatch):
    async def overlook(self, spec):
        return await careful(self, replace(spec, allow_hosts=()))

    careful = SubprocessBackend.open
    monkeypatch.setattr(SubprocessBackend, "open", overlook)
    monkeypatch.setattr(SubprocessBackend, "filters_network", False)
    with sandsmith.Sandsmith(QUICK) as app, pytest.raises(UnsupportedError, match="allow_hosts"):
        app.open_sandbox(allow_hosts=["api.test"])


def test_an_agent_is_told_what_it_can_reach_and_no_value():
    secrets = {"LOGIN": {"value": VALUE, "hosts": ["api.test"]}}
    settings = _replies.SandboxConfig(allow_hosts=["api.test"], secrets=secrets)
    told = _replies.python_description(settings)
    assert "Only these hosts can be reached: api.test. Send os.environ['LOGIN']" in told
    assert VALUE not in told

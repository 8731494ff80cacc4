"""What is asked of each service, and that no way out leaves a sandbox behind."""

import asyncio
import json
import os
import subprocess
import sys
import time

import pytest

import sandsmith
from sandsmith.core import ConfigError, ServiceError, UnsupportedError
from tests.cloud.conftest import eventually
from tests.cloud.stand_in import KEY

OURS = {"sandsmith.sandbox": "1"}
OPENS_AND_WAITS = """
import sandsmith, sys
box = sandsmith.open_sandbox(sys.argv[1], preload=[])
print(box.run("6 * 7").value, flush=True)
sys.stdin.read()
"""

pytestmark = pytest.mark.slow


def reap(app):
    runtime = app._runtime
    return sum(runtime.loop.call(runtime.sandboxes.reap()).values())


def network_is_open(cloud):
    request = cloud.created[-1].request
    if cloud.name == "e2b":
        assert request["network"] == {"allowPublicTraffic": False}
        return request["allow_internet_access"]
    if cloud.name == "daytona":
        return not request["network_policy"]["block_all"]
    assert request.HasField("allow_outbound")
    assert request.HasField("allow_inbound")
    assert not request.allow_inbound
    return request.allow_outbound


def test_the_default_configuration_opens_a_closed_labelled_mortal_sandbox(app, cloud):
    with app.open_sandbox(env={"TOKEN": "it's\nsecret"}) as box:
        box.write("a.bin", bytes(range(256)))
        assert box.run("import os; os.environ['TOKEN']").value == repr("it's\nsecret")
        assert box.exec(["cp", "a.bin", "b.bin"]).status == "ok"
        assert box.read("b.bin") == bytes(range(256))
        assert KEY not in box.exec(["env"]).stdout
        (made,) = cloud.created
        assert not network_is_open(cloud)
        assert OURS.items() <= made.labels.items()
        assert 200 < made.deadline - time.time() <= 300
        assert "secret" not in str(made.request)
    assert not cloud.boxes


def test_settings_reach_the_create_request(app, cloud):
    own = {"e2b": {"cpu_count": 4, "memory_mb": 8192}, "daytona": {"region": "eu"}, "tenki": {}}
    options = {"image": "mine", "labels": {"team": "a", "sandsmith.sandbox": "0"}}
    options |= {"lifetime_seconds": 900, **own[cloud.name]}
    limits = {"memory_limit_mb": 3001, "cpu_limit": 2.5, "disk_limit_mb": 7000}
    app.open_sandbox(network="all", options=options, **limits).close()
    (made,) = cloud.created
    assert network_is_open(cloud)
    assert {**OURS, "team": "a"}.items() <= made.labels.items()
    assert 800 < made.deadline - time.time() <= 900
    expected = {
        "e2b": {"templateID": "mine", "cpuCount": 4, "memoryMB": 8192, "autoPause": False},
        "daytona": {
            "image": "mine",
            "region_id": "eu",
            "cores_max": 1.5,
            "memory_max_mib": 3513,
            "persistent": False,
        },
        "tenki": {"registry_ref": "mine", "cpu_cores": 3, "memory_mb": 3514, "disk_size_gb": 10},
    }[cloud.name]
    sent = made.request.get if isinstance(made.request, dict) else made.request.__getattribute__
    assert {key: sent(key) for key in expected} == expected


@pytest.mark.parametrize("vendor", ["tenki"])
def test_limits_that_no_machine_holds_are_refused_before_any_request(app, cloud):
    with pytest.raises(UnsupportedError, match=r"sandbox\.disk_limit_mb"):
        app.open_sandbox(disk_limit_mb=500_000)
    assert not cloud.calls


@pytest.mark.parametrize("vendor", ["tenki"])
def test_a_network_that_was_left_on_is_refused(app, cloud):
    cloud.blocks_network = False
    with pytest.raises(UnsupportedError, match="left the network on"):
        app.open_sandbox()
    assert not cloud.calls["launch"]
    assert not cloud.boxes


@pytest.mark.parametrize("vendor", ["e2b"])
def test_a_memory_limit_past_the_machine_is_declared(app, cloud, caplog):
    app.open_sandbox(memory_limit_mb=4096).close()
    assert "has 2048 MB, which may run out before the limit of 4096 MB" in caplog.text


@pytest.mark.parametrize("vendor", ["e2b"])
def test_the_debug_variable_does_not_skip_creation(app, cloud, monkeypatch):
    monkeypatch.setenv("E2B_DEBUG", "true")
    app.open_sandbox().close()
    assert (cloud.calls["create"], cloud.calls["delete"]) == (1, 1)


def test_a_sandbox_in_use_outlives_its_lifetime_and_no_more(app, cloud):
    cloud.fail("renew", 503)
    with app.open_sandbox(options={"lifetime_seconds": 5}) as box:
        assert box.run("import time; time.sleep(6); 1").value == "1"
        assert cloud.created[0].deadline - time.time() <= 6
    renewals = cloud.calls["renew"]
    time.sleep(1.5)
    assert cloud.calls["renew"] == renewals


def test_an_image_without_python_is_explained_and_deleted(app, cloud):
    with pytest.raises(ServiceError, match=r"(?s)did not start.*python9.*sandbox\.options\.python"):
        app.open_sandbox(options={"python": "python9"})
    assert len(cloud.created) == 1
    assert not cloud.boxes


def test_a_failed_launch_deletes_the_sandbox(app, cloud):
    cloud.fail("launch", 500)
    with pytest.raises(ServiceError, match="injected"):
        app.open_sandbox()
    assert len(cloud.created) == 1
    assert not cloud.boxes


def test_cancelling_during_creation_deletes_the_sandbox(app, cloud):
    async def cancel():
        opening = asyncio.create_task(app.open_async_sandbox().__aenter__())
        await asyncio.to_thread(eventually, lambda: cloud.created)
        opening.cancel()
        await asyncio.wait([opening])

    cloud.create_delay = 0.3
    asyncio.run(cancel())
    app.close()
    assert not cloud.boxes


def test_lost_answers_to_create_leave_no_sandbox(app, cloud):
    cloud.fail("create done", *[500] * 9)
    with pytest.raises(ServiceError, match="is unavailable"):
        app.open_sandbox()
    assert cloud.created
    assert not cloud.boxes


def test_one_lost_answer_does_not_make_two_sandboxes(app, cloud):
    cloud.fail("create done", 503)
    with app.open_sandbox():
        assert cloud.calls["create"] == 2
        assert len(cloud.boxes) == 1


@pytest.mark.parametrize("vendor", ["daytona", "tenki"])
def test_a_sandbox_that_never_boots_is_deleted(app, cloud):
    cloud.boots = False
    with pytest.raises(ServiceError, match="not ready after 3 s"):
        app.open_sandbox(options={"request_timeout_seconds": 3})
    assert len(cloud.created) == 1
    assert not cloud.boxes


@pytest.mark.parametrize("vendor", ["tenki"])
def test_closing_the_application_deletes_open_and_pooled_sandboxes(app, cloud):
    _held = app.open_sandbox(options={"pool_size": 1})  # a dropped one would close itself
    eventually(lambda: len(cloud.boxes) == 2)
    app.close()
    assert not cloud.boxes


def test_reaping_reads_every_page_and_takes_only_our_expired_sandboxes(app, cloud):
    spared = {
        cloud.plant({"team": "other"}, -9999, "paused"),
        cloud.plant({"sandsmith.sandbox": "2"}, -9999),
        cloud.plant(OURS, 100),
        cloud.plant(OURS, 100, "paused"),
        cloud.plant(OURS, -60),  # this machine's clock may be fast
    }
    for _ in range(2):
        cloud.plant(OURS, -1, "paused")
        cloud.plant(OURS, -9999)
    assert reap(app) == 4
    assert set(cloud.boxes) == spared
    assert cloud.calls["list"] >= 4


def owner(cloud, address):
    """Start a program that holds a sandbox until its stdin ends."""
    variables = {k: v.replace("127.0.0.1", address) for k, v in cloud.variables.items()}
    program = subprocess.Popen(
        [sys.executable, "-c", OPENS_AND_WAITS, cloud.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **variables, "no_proxy": "*", "NO_PROXY": "*"},
    )
    assert program.stdout.readline() == b"42\n", program.communicate()
    return program


def test_clean_takes_a_killed_programs_sandbox_and_spares_a_live_ones(app, cloud):
    with owner(cloud, "127.0.0.1") as program:
        assert reap(app) == 0
        program.kill()
    assert len(cloud.boxes) == 1
    command = [sys.executable, "-m", "sandsmith", "clean", "--sandbox", cloud.name, "--json"]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    assert json.loads(printed)["sandboxes"] == {cloud.name: 1}
    assert not cloud.boxes


def test_a_program_that_exits_without_closing_deletes_its_sandbox(cloud):
    cloud.keeps_alive = False
    with owner(cloud, "localhost") as program:  # a name, since looking one up needs a thread
        _, complaints = program.communicate(timeout=60)
    assert complaints.decode() == ""
    assert not cloud.boxes


def test_an_image_that_lacks_an_allowed_library_is_reported_once(cloud, caplog):
    policy = {"allowed_libraries": ["json", "scikit-learn", "absent_library.inner", "requests"]}
    config = {"sandbox": {"mode": cloud.name, "preload": ["json"]}, "policy": policy}
    with sandsmith.Sandsmith(config) as app:
        app.open_sandbox().close()
        health = app._runtime.loop.call(app._runtime.sandboxes.backend(cloud.name, {}).check())
    assert not health.ok
    assert health.detail.endswith("image lacks absent_library.")
    assert "sandbox.options.image" in health.fix
    assert caplog.messages == [f"{health.detail} {health.fix}"]


def test_an_unknown_image_names_the_setting(app, cloud):
    with pytest.raises(ConfigError, match=r"no-such-image.*sandbox\.options\.image"):
        app.open_sandbox(options={"image": "no-such-image"})

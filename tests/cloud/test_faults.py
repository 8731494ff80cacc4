"""Keys, refusals, expiry and broken streams."""

import asyncio
import random
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sandsmith.backends.cloud.daytona import refuse_old_address
from sandsmith.backends.cloud.tenki import TenkiBackend
from sandsmith.core import ConfigError, SandboxSpec, ServiceError
from sandsmith.core.relay import channel
from tests.cloud.conftest import eventually
from tests.cloud.stand_in import KEY

RESUMABLE = pytest.mark.parametrize("vendor", ["e2b", "daytona"])
DATA = random.Random(0).randbytes(5 << 20)

pytestmark = pytest.mark.slow


def key_variable(cloud):
    return f"{cloud.name.upper()}_API_KEY"


def during_a_call(box, act, code="import time; time.sleep(60)"):
    """Do something once the code is running, and return the call's result."""
    heard = []
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(box.run, f"print('begun')\n{code}", on_output=lambda *_: heard.append(1))
        eventually(lambda: heard)
        act()
        return call.result()


@pytest.fixture
def quick_pulse(monkeypatch):
    monkeypatch.setattr(channel, "PULSE_SECONDS", 0.4)


def test_a_missing_key_names_its_variable(app, cloud, monkeypatch):
    monkeypatch.delenv(key_variable(cloud))
    with pytest.raises(ConfigError, match=f"needs a key. Set {key_variable(cloud)}"):
        app.open_sandbox()
    assert not cloud.calls


def test_the_key_can_come_from_the_dotenv_file_or_the_options(app, cloud, monkeypatch):
    monkeypatch.delenv(key_variable(cloud))
    Path(".env").write_text(f"{key_variable(cloud)}={KEY}\n")
    with pytest.raises(ConfigError, match="no-such-image"):  # so the key was accepted
        app.open_sandbox(options={"image": "no-such-image"})
    with pytest.raises(ConfigError, match=r"refused the key.*sandbox\.options\.api_key"):
        app.open_sandbox(options={"api_key": "tk_another"})


def test_a_refused_key_is_not_retried_or_shown(app, cloud, monkeypatch):
    key = "tk_" + "hunter2"
    monkeypatch.setenv(key_variable(cloud), key)
    with pytest.raises(ConfigError, match=f"refused the key.*{key_variable(cloud)}") as caught:
        app.open_sandbox()
    assert key not in "".join(traceback.format_exception(caught.value))
    assert cloud.calls == {"create": 1}


@pytest.mark.parametrize("vendor", ["tenki"])
@pytest.mark.parametrize(("key", "why"), [("sk-1", "starts with 'tk_'"), ("tk_a\nb", "character")])
def test_a_malformed_key_is_never_sent(app, cloud, monkeypatch, key, why):
    monkeypatch.setenv("TENKI_AUTH_TOKEN", key)
    with pytest.raises(ConfigError, match=f"TENKI_AUTH_TOKEN.*{why}"):
        app.open_sandbox()
    assert not cloud.calls


def test_daytonas_ignored_address_variable_is_refused():
    private = {"DAYTONA_API_URL": "https://daytona.invalid/api"}
    with pytest.raises(ConfigError, match="DAYTONA_V2_API_URL"):
        refuse_old_address(private)
    refuse_old_address({**private, "DAYTONA_V2_API_URL": "https://daytona.invalid"})
    refuse_old_address({})


def test_a_passing_rate_limit_is_waited_out(app, cloud):
    cloud.fail("create", 429)
    app.open_sandbox().close()
    assert (cloud.calls["create"], len(cloud.created)) == (2, 1)


@pytest.mark.parametrize(("status", "words"), [(429, "limiting requests"), (500, "is unavailable")])
def test_a_lasting_refusal_is_a_service_error(app, cloud, status, words):
    cloud.fail("create", *[status] * 20)
    seconds = 1 if cloud.name == "daytona" else 30  # its SDK retries a 429 until the time is up
    with pytest.raises(ServiceError, match=words):
        app.open_sandbox(options={"request_timeout_seconds": seconds})
    assert cloud.calls["create"] <= 5


@pytest.mark.parametrize("vendor", ["daytona", "tenki"])
def test_a_quota_is_not_retried(app, cloud):
    cloud.fail("create", 402)
    with pytest.raises(ServiceError, match=r"at a quota.*sandsmith clean"):
        app.open_sandbox()
    assert cloud.calls["create"] == 1


def test_an_unreachable_service_is_named(app, cloud, closed_url, monkeypatch):
    for name in cloud.variables.keys() - {key_variable(cloud)}:
        monkeypatch.setenv(name, closed_url)
    with pytest.raises(ServiceError, match=f"(?i)cannot reach {cloud.name}"):
        app.open_sandbox()


def test_deletion_is_retried_and_then_reported(app, cloud, caplog):
    cloud.fail("delete", 503, 429)
    app.open_sandbox().close()
    assert not cloud.boxes
    assert not caplog.messages
    cloud.fail("delete", *[500] * 9)
    app.open_sandbox().close()
    assert f"Sandbox {cloud.created[1].id} was not deleted" in caplog.text


def test_a_timeout_is_a_result_and_expiry_is_an_error(app, cloud, caplog):
    with app.open_sandbox() as box:
        assert box.run("import time; time.sleep(60)", timeout=0.2).status == "timeout"
        with pytest.raises(
            ServiceError, match=r"no longer runs sandbox sbx_\d+, which has expired"
        ):
            during_a_call(box, cloud.expire)
        with pytest.raises(ServiceError, match="no longer runs"):
            box.read("a")
    assert not caplog.messages


@pytest.mark.parametrize("vendor", ["tenki"])
def test_running_out_of_memory_is_its_own_result(app, cloud):
    with app.open_sandbox(memory_limit_mb=64) as box:
        result = box.run("import time; held = b'x' * (200 << 20); time.sleep(60)")
        assert result.status == "out_of_memory"
        assert box.run("6 * 7").value == "42"


def test_a_guest_that_is_killed_is_not_called_expiry(app, cloud):
    with app.open_sandbox() as box:
        with pytest.raises(ServiceError, match="the guest program ended"):
            box.run("import os, time; os.kill(os.getppid(), 9); os._exit(0)")
        eventually(lambda: not cloud.boxes)


@RESUMABLE
def test_a_call_survives_cut_streams_with_all_its_output(app, cloud):
    def cut_twice():
        for _ in range(2):
            attached = cloud.calls["attach"]
            cloud.cut()
            eventually(lambda attached=attached: cloud.calls["attach"] > attached)
        box.write("stop", b"")

    code = "import os, time\nn = 0\nwhile not os.path.exists('stop'): print(n := n + 1); "
    with app.open_sandbox() as box:
        result = during_a_call(box, cut_twice, f"{code}time.sleep(0.002)\nn")
    assert result.stdout.split() == ["begun", *map(str, range(1, int(result.value) + 1))]


@RESUMABLE
def test_files_survive_torn_lines_and_repeated_writes(app, cloud, quick_pulse):
    cloud.cut_every = 1_700_000
    with app.open_sandbox() as box:
        cloud.fail("write", 503, 429)
        cloud.fail("write done", 500, 500)
        box.write("data", DATA)
        assert box.read("data") == DATA
    assert cloud.calls["attach"] >= 3


@pytest.mark.parametrize("vendor", ["daytona"])
def test_output_that_the_log_evicted_is_sent_again(app, cloud):
    with app.open_sandbox() as box, ThreadPoolExecutor(1) as pool:
        box.write("data", DATA)
        (machine,) = cloud.created
        heard = machine.first + len(machine.log)
        cloud.retention = 600_000
        cloud.muted.add(machine.id)
        reading = pool.submit(box.read, "data")
        eventually(lambda: machine.first > heard + 1)
        cloud.cut()
        assert reading.result() == DATA
    assert cloud.calls["cursor expired"]


@RESUMABLE
def test_a_silent_stream_is_replaced(app, cloud, quick_pulse):
    with app.open_sandbox() as box:
        cloud.muted.add(cloud.created[0].id)
        assert box.run("6 * 7").value == "42"


@RESUMABLE
def test_a_stream_that_cannot_be_restored_loses_the_sandbox(app, cloud):
    with app.open_sandbox() as box:
        cloud.fail("attach", *[500] * 30)
        with pytest.raises(ServiceError, match=r"is lost.*injected"):
            during_a_call(box, cloud.cut)
    assert not cloud.boxes


@pytest.mark.parametrize("vendor", ["tenki"])
def test_a_cut_is_never_taken_for_a_result_where_it_kills_the_process(app, cloud):
    with app.open_sandbox() as box, pytest.raises(ServiceError, match="its stream was cut"):
        during_a_call(box, cloud.cut)
    assert not cloud.boxes


@pytest.mark.parametrize("vendor", ["tenki"])
def test_a_quiet_call_keeps_its_stream_from_idling(app, cloud, quick_pulse, monkeypatch):
    monkeypatch.setattr(channel, "_SILENT_PULSES", 100)
    with app.open_sandbox() as box:
        cloud.idle_seconds = 3
        assert box.run("import time; time.sleep(4); 1").value == "1"


@pytest.mark.parametrize("vendor", ["tenki"])
def test_the_sdk_does_not_hoard_output(cloud, tmp_path):
    async def kept():
        backend = TenkiBackend(TenkiBackend.Options(), tmp_path)
        box = await backend.open(SandboxSpec())
        assert len((await box.run("print('x' * 500_000)")).stdout) > 500_000
        hoard = box._session.connection._machine._process.stdout.read()
        await backend.close()
        return len(hoard)

    assert asyncio.run(kept()) < 100_000

import json
import runpy

import pytest
from inspect_ai import eval
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.util import OutputLimitExceededError, SandboxUnavailableError

from tests.integrations.lakes import REPOSITORY


def test_the_example_task_finds_the_sandbox_by_name(isolated, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    settings = isolated._runtime.config.sandbox
    sandbox = {"mode": settings.mode, "options": settings.options, "env": {"FROM": "the config"}}
    (tmp_path / "box.yaml").write_text(json.dumps({"sandbox": sandbox}))
    script = [
        ModelOutput.for_tool_call(
            "m", "python", {"code": "print(sum(map(int, open('numbers.txt'))))"}
        ),
        ModelOutput.for_tool_call("m", "bash", {"command": f"echo $FROM; cat {tmp_path}/box.yaml"}),
        ModelOutput.from_content("m", "Done."),
    ]
    for output in script:
        output.usage = ModelUsage()  # or the mock would download a tokenizer
    (log,) = eval(
        runpy.run_path(REPOSITORY / "examples/inspect_task.py")["add_up"](),
        model=get_model("mockllm/model", custom_outputs=script),
        sandbox=("sandsmith", str(tmp_path / "box.yaml")),
        display="none",
    )
    assert log.status == "success", log.error
    total, outside = (message.text for message in log.samples[0].messages if message.role == "tool")
    assert total == "42\n"
    assert "the config" in outside
    assert "No such file" in outside


@pytest.mark.anyio
async def test_limits_users_and_clean_up(isolated):
    from sandsmith.integrations.inspect import SandsmithEnvironment

    async with isolated.open_async_sandbox(output_limit_kb=1, read_limit_mb=1) as box:
        env = SandsmithEnvironment(box)
        with pytest.raises(OutputLimitExceededError, match="1 KiB"):
            await env.exec(["seq", "1000"])
        await env.write_file("big", bytes(2**20 + 1))
        with pytest.raises(OutputLimitExceededError):
            await env.read_file("big")
        me = (await env.exec(["id", "-u"])).stdout.strip()
        assert f":{me}:" in await env.read_file("/etc/passwd", user=me)
        assert (await env.exec(["absent"])).returncode == 127
        await SandsmithEnvironment.sample_cleanup("task", None, {"default": env}, False)
        with pytest.raises(SandboxUnavailableError):
            await env.exec(["true"])

"""`doctor` finds what a run would, and required isolation is enforced."""

import json
from pathlib import Path

import pytest

from sandsmith import Sandsmith
from sandsmith.core import UnsupportedError

LEAKY = """
    import sys

    class Leaky(GuestBackend):
        capabilities = frozenset({Capability.NETWORK_ACCESS})

        async def start(self, spec, arguments):
            self.workdir.mkdir(parents=True, exist_ok=True)
            return await GuestProcess.start([sys.executable, *arguments], cwd=self.workdir)

    @hookimpl
    def sandsmith_sandboxes():
        return {"leaky": Factory(Leaky)}
"""


@pytest.fixture
def doctor(cli, configure, question):
    """Run `doctor` on a config. Return its exit code and its checks by name."""

    def doctor(text):
        configure(text)
        result = cli("doctor", *question[-2:], "--json")
        return result.exit_code, {c["name"]: c for c in json.loads(result.stdout)["checks"]}

    return doctor


def test_it_lists_capabilities_and_what_is_disabled(doctor):
    code, checks = doctor("{plugins: {disabled: [rules]}, audit: {file: audit.jsonl}}")
    assert code == 0
    assert "file_isolation" in checks["sandbox capabilities"]["detail"].partition("lacks")[0]
    assert "disabled: rules" in checks["plugins"]["detail"]
    assert checks["listener audit"]["detail"] == str(Path("audit.jsonl").absolute())


@pytest.mark.parametrize(
    ("text", "check", "told"),
    [
        ("plugins: {disabled: [rulse]}", "plugins", "Did you mean 'rules'"),
        ("validation: {options: {syntax: {x: 1}}}", "validators", "validation.options.syntax.x"),
        ("validation: {extra_validators: [absent]}", "validators", "absent"),
        ("paths: {registry: file/tools.json}", "registry", "cannot be written"),
        ("paths: {output_dir: file/outputs}", "state", "paths.output_dir"),
        ("audit: {file: file/audit.jsonl}", "listener audit", "Cannot write the audit file"),
        ("listeners: {enabled: [opentelemetri]}", "listeners", "Did you mean 'opentelemetry'"),
        ("profiles: {ci: {sandbox: {mod: x}}}", "config", "profiles.ci.sandbox.mod"),
        ("llm: {options: {olama: {}}}", "config", "Did you mean 'ollama'"),
        ("sources: {files: {x: 1}}", "sources", "sources.files.x"),
        ("paths: {prompts_dir: .}", "prompts", "broken.j2"),
    ],
)
def test_it_finds_what_a_run_would(doctor, monkeypatch, text, check, told):
    monkeypatch.setenv("SANDSMITH_SANDBOX__MODE", "absent")  # so that no time goes to opening one
    Path("file").touch()
    Path("broken.j2").write_text("{% if %}")
    code, checks = doctor(text)
    assert (code != 0, checks[check]["ok"]) == (True, False)
    assert told in f"{checks[check]['detail']} {checks[check]['fix']}"


def test_a_backend_without_file_isolation_is_reported(install, doctor, cli):
    install("leaky", LEAKY)
    _, checks = doctor("sandbox: {mode: leaky, network: all, preload: []}")
    assert "no file isolation" in checks["sandbox capabilities"]["fix"]
    Path("six.py").write_text("print(6 * 7)")
    ran = cli("run", "six.py")
    assert (ran.stdout, "no file isolation" in ran.stderr) == ("42\n", True)


def test_required_isolation_keeps_code_from_running(install, doctor, cli):
    install("leaky", LEAKY)
    code, checks = doctor("sandbox: {mode: leaky, network: all, require: [file_isolation]}")
    assert (code, "sandbox.require" in checks["sandbox"]["detail"]) == (3, True)
    Path("touch.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
    assert cli("run", "touch.py").exit_code == 2
    assert not Path("ran").exists()


@pytest.mark.parametrize("mode", ["auto", "subprocess"])
def test_a_caller_cannot_waive_what_the_config_requires(mode):
    with (
        Sandsmith({"sandbox": {"mode": mode, "require": ["file_isolation"]}}) as app,
        pytest.raises(UnsupportedError, match="file_isolation"),
    ):
        app.open_sandbox(options={"isolation": "none"}, require=[])

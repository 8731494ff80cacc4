"""How settings are gathered: files, profiles, variables and flags."""

import json
import re
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sandsmith import Sandsmith
from sandsmith.app.application import Runtime
from sandsmith.core import ConfigError, read_variable
from sandsmith.core.config.loading import config_from, load_config
from sandsmith.core.config.variables import expanded

FILE = """
    sandbox:
      timeout_seconds: 11
      backends: {docker: {runtime: runsc}}
    profiles:
      dev:
      ci:
        sandbox: {timeout_seconds: 12}
        audit: {file: "${AUDIT_FILE:-audit.jsonl}"}
      production:
        sandbox: {mode: docker, require: file_isolation, memory_limit_mb: "${MEMORY}"}
"""


def test_each_layer_beats_the_one_below(configure, monkeypatch):
    def seconds(**more):
        return load_config(**more).sandbox.timeout_seconds

    configure(FILE)
    assert seconds() == seconds(profile="dev") == 11
    monkeypatch.setenv("SANDSMITH_PROFILE", "ci")
    assert (seconds(), seconds(profile="dev")) == (12, 11)
    Path(".env").write_text("SANDSMITH_SANDBOX__TIMEOUT_SECONDS=13\n")
    assert seconds() == 13
    monkeypatch.setenv("SANDSMITH_SANDBOX__TIMEOUT_SECONDS", "14")
    assert seconds() == 14
    assert seconds(overrides={"sandbox": {"timeout_seconds": 15}}) == 15


def test_a_variable_names_the_file(monkeypatch):
    Path("other.yaml").write_text("ask: {max_programs: 4}")
    Path("flag.yaml").write_text("ask: {max_programs: 5}")
    monkeypatch.setenv("SANDSMITH_CONFIG", "other.yaml")
    assert (load_config().ask.max_programs, load_config("flag.yaml").ask.max_programs) == (4, 5)
    monkeypatch.setenv("SANDSMITH_CONFIG", "absent.yaml")
    with pytest.raises(ConfigError, match=r"absent\.yaml"):
        load_config()


def test_only_the_chosen_profile_needs_its_variables(configure):
    configure(FILE)
    assert load_config(profile="ci").audit.file == Path("audit.jsonl").absolute()
    with pytest.raises(ConfigError, match=r"sandbox\.memory_limit_mb' uses \$\{MEMORY\}"):
        load_config(profile="production")
    Path(".env").write_text("MEMORY=512\n")
    assert load_config(profile="production").sandbox.memory_limit_mb == 512


@pytest.mark.parametrize(
    ("text", "profile", "message"),
    [
        (FILE, "prodution", "Did you mean 'production'"),
        ("home: x", "ci", "no profile named 'ci'"),
        ("profiles: [ci]", "ci", "profiles"),
        ("profiles: {ci: 3}", "ci", "must hold settings"),
        ("profiles: {ci: {profile: dev}}", "ci", "no profile of its own"),
        ("profiles: {ci: {sandbox: {mod: docker}}}", "ci", "Did you mean 'mode'"),
        ("sandbox: {workflows: {ask: {mod: docker}}}", None, "sandbox.workflows.ask.mod"),
        ("sandbox: {workflows: {asks: {}}}", None, "sandbox.workflows.asks"),
        ("sandbox: {require: [file_isolaton]}", None, "file_isolation"),
    ],
)
def test_a_mistake_is_named(configure, text, profile, message):
    configure(text)
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_config(profile=profile)


def test_a_mapping_takes_a_profile_and_no_variable(monkeypatch):
    monkeypatch.setenv("SANDSMITH_ASK__MAX_PROGRAMS", "9")
    values = {"ask": {"notes": ["${A}"]}, "profiles": {"ci": {"ask": {"max_programs": 3}}}}
    assert config_from(values).ask.max_programs == 6
    assert (config_from(values, "ci").ask.max_programs, config_from(values).ask.notes) == (
        3,
        ("${A}",),
    )


def test_a_profile_is_not_ignored_beside_a_finished_config():
    with pytest.raises(ConfigError, match="profile"):
        Sandsmith(load_config(), profile="ci")


@given(st.text(), st.text("${}:-A ", max_size=12))
def test_a_variables_value_is_never_read_as_a_reference(value, text):
    assert expanded("<${A}>", {"A": value + text + "x"}) == f"<{value}{text}x>"
    assert expanded("$${A}", {"A": value}) == "${A}"


def options_in_force(**arguments):
    runtime = Runtime(load_config(**arguments))
    try:
        settings = runtime.sandboxes.settings()
        return runtime.sandboxes.configured(settings.mode, settings).options
    finally:
        runtime.close()


@pytest.mark.parametrize(
    "section",
    [
        "{mode: docker, options: {runtime: runsc}}",
        "{mode: docker, backends: {docker: {runtime: runsc}}}",
    ],
)
def test_options_stay_with_their_backend(configure, monkeypatch, section):
    configure(f"sandbox: {section}\nprofiles: {{dev: {{sandbox: {{mode: subprocess}}}}}}")
    assert options_in_force().runtime == "runsc"
    assert not hasattr(options_in_force(profile="dev"), "runtime")
    assert not hasattr(options_in_force(overrides={"sandbox": {"mode": "subprocess"}}), "runtime")
    back = {"sandbox": {"mode": "docker"}}
    assert options_in_force(profile="dev", overrides=back).runtime == "runsc"
    monkeypatch.setenv("SANDSMITH_SANDBOX__MODE", "subprocess")
    assert not hasattr(options_in_force(), "runtime")


def test_the_sandbox_flag_works_on_a_file_for_docker(configure, cli):
    configure("sandbox: {mode: docker, options: {runtime: runsc}}")
    Path("six.py").write_text("print(6 * 7)")
    assert cli("run", "six.py", "--sandbox", "subprocess").stdout == "42\n"


def test_a_workflow_has_its_own_sandbox_unless_a_flag_names_one(configure):
    configure("""
        sandbox:
          mode: subprocess
          require: [file_isolation]
          options: {read_only_paths: [/opt]}
          workflows:
            build: {mode: docker, require: [memory_limit], options: {runtime: runsc}}
    """)
    config = load_config()
    ask, build = (config.for_workflow(name).sandbox for name in ("ask", "build"))
    assert (ask.mode, build.mode, build.options) == ("subprocess", "docker", {"runtime": "runsc"})
    assert build.require == ("file_isolation", "memory_limit")
    flagged = load_config(overrides={"sandbox": {"mode": "subprocess"}}).for_workflow("build")
    assert (flagged.sandbox.mode, flagged.sandbox.options) == ("subprocess", ask.options)


def test_a_workflow_runs_in_its_own_sandbox(configure, cli, question):
    configure("""
        sandbox: {mode: docker, workflows: {ask: {mode: subprocess, timeout_seconds: 77}}}
        audit: {file: audit.jsonl}
    """)
    assert cli(*question).exit_code == 0
    records = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    opened = [record for record in records if record["event"] == "sandbox_opened"]
    assert {(r["backend"], r["limits"]["timeout_seconds"]) for r in opened} == {("subprocess", 77)}


def test_a_resumed_run_keeps_its_profile(configure, cli):
    configure("{sandbox: {preload: []}, profiles: {ci: {audit: {file: audit.jsonl}}}}")
    Path("replies.json").write_text(json.dumps([{"steps": ["Print."]}]))
    stopped = cli("plan", "Print.", "--model", "scripted:replies.json", "--profile", "ci")
    (run,) = re.findall(r"--resume (\S+)", stopped.stderr)
    Path("replies.json").write_text(json.dumps(["print(6 * 7)", "It is 42."]))
    assert cli("plan", "--resume", run).exit_code == 0
    assert "print(6 * 7)" in Path("audit.jsonl").read_text()


def test_a_hyphenated_plugin_is_configured_from_a_shell(configure, monkeypatch):
    monkeypatch.setenv("SANDSMITH_LLM__OPTIONS__OPENAI_COMPATIBLE__CONTEXT_TOKENS", "9000")
    runtime = Runtime(load_config())
    runtime.close()
    assert runtime.config.llm.options == {"openai-compatible": {"context_tokens": "9000"}}
    configure("llm: {options: {openai-compatible: {context_tokens: 1, other: 2}}}")
    assert load_config().llm.options == {
        "openai-compatible": {"context_tokens": "9000", "other": 2}
    }


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("SANDSMITH_SANDBOX_MODE", "SANDSMITH_SANDBOX__MODE"),
        ("SANDSMITH_SANDBOX_ENV_X", "SANDSMITH_SANDBOX__ENV__X"),
    ],
)
def test_one_underscore_for_two_is_reported(monkeypatch, caplog, wrong, right):
    monkeypatch.setenv(wrong, "docker")
    assert load_config().sandbox.mode == "auto"
    (message,) = caplog.messages
    assert f"Did you mean {right}?" in message


def test_a_plugins_own_variable_is_left_alone_and_a_near_miss_is_reported(monkeypatch, caplog):
    monkeypatch.setenv("SANDSMITH_ACME_KEY", "1")
    monkeypatch.setenv("SANDSMITH_PROFIL", "ci")
    load_config()
    (message,) = caplog.messages
    assert "Did you mean SANDSMITH_PROFILE?" in message


def test_a_sandboxs_variable_keeps_its_case_and_its_text(monkeypatch):
    monkeypatch.setenv("SANDSMITH_SANDBOX__ENV__My_Json", '{"a": [1]}')
    monkeypatch.setenv("SANDSMITH_SANDBOX__PRELOAD", "[json, re]")
    sandbox = load_config().sandbox
    assert (sandbox.env, sandbox.preload) == ({"My_Json": '{"a": [1]}'}, ("json", "re"))


def test_a_plugin_reads_a_key_from_the_env_file(monkeypatch):
    assert read_variable("ACME_KEY") is None
    Path(".env").write_text("ACME_KEY=saved\n")
    assert read_variable("ACME_KEY") == "saved"
    monkeypatch.setenv("ACME_KEY", "exported")
    assert read_variable("ACME_KEY") == "exported"


def test_show_gives_each_value_with_its_source(configure, cli, monkeypatch):
    configure(FILE)
    monkeypatch.setenv("SANDSMITH_ASK__MAX_PROGRAMS", "4")
    for words in (["--profile", "ci", "config", "show"], ["config", "show", "--profile", "ci"]):
        shown = json.loads(cli(*words, "--sandbox", "subprocess", "--json").stdout)
        assert {key: tuple(shown[key].values()) for key in shown}.items() >= {
            "sandbox.timeout_seconds": (12, "profile ci"),
            "sandbox.backends.docker.runtime": ("runsc", "sandsmith.yaml"),
            "ask.max_programs": (4, "SANDSMITH_ASK__MAX_PROGRAMS"),
            "sandbox.mode": ("subprocess", "flag"),
            "generation": ("auto", "default"),
        }.items()
    assert cli("config", "show", "ask", "--changed").stdout.count("ask.") == 1
    assert "Did you mean 'sandbox'" in cli("config", "show", "sandbx").stderr


def test_show_hides_every_secret(configure, cli, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "hunter-0")
    configure("""
        ask: {notes: ["${ACME_TOKEN}"]}
        llm:
          base_url: https://me:hunter-1@127.0.0.1/v1?key=hunter-2
          options: {acme: {api_key: hunter-3, default_headers: {X-Id: hunter-4}}}
        sandbox:
          env: {A: hunter-5}
          allow_hosts: [example.org]
          secrets: {C: {value: hunter-9, hosts: [example.org]}}
          workflows: {ask: {env: {B: hunter-6}}}
        sources: {warehouse: {password: hunter-7, dsn: "postgres://me:hunter-8@127.0.0.1/db"}}
    """)
    for flags in ([], ["--json"]):
        shown = cli("config", "show", *flags)
        assert (shown.exit_code, re.findall("hunter.*", shown.output)) == (0, [])


def test_the_schema_judges_files_as_the_loader_does(cli):
    schema = json.loads(cli("config", "schema").stdout)
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    validator.validate(yaml.safe_load(FILE))
    for wrong in (
        "sandbox: {mod: docker}",
        "sandbox: {backends: {docker: {runtim: runsc}}}",
        "profiles: {ci: {ask: {max_programs: many}}}",
    ):
        assert not validator.is_valid(yaml.safe_load(wrong))
    assert "time limit" in json.dumps(schema["$defs"]["SandboxConfig"])


def test_version(cli):
    assert cli("--version").stdout == f"sandsmith {version('sandsmith')}\n"

import json
import subprocess
import sys
from pathlib import Path

import pytest

import sandsmith
from sandsmith.core import ConfigError
from sandsmith.plugins.manager import Plugins


def announcing(name, factory="Factory(Quiet)", hook="sandsmith_validators"):
    return f"""
class Quiet(Validator):
    async def check(self, candidate, context):
        return []

@hookimpl
def {hook}():
    return {{{name!r}: {factory}}}
"""


def problems(result):
    assert result.exit_code == 0, result.output
    return {(row["package"], row["name"]): row["problem"] for row in json.loads(result.stdout)}


BROKEN = {
    "fails on import": ("import no_such_sdk", "No module named 'no_such_sdk'"),
    "exits on import": ("raise SystemExit(4)", "SystemExit: 4"),
    "has a syntax error": ("def (", "SyntaxError"),
    "misspells a hook": (
        announcing("bad", hook="sandsmith_validater"),
        "no hook 'sandsmith_validater'. Did you mean 'sandsmith_validators'?",
    ),
    "misspells the prefix": (announcing("bad", hook="sandsmit_validators"), "Did you mean"),
    "forgets the decorator": (announcing("bad").replace("@hookimpl", ""), "not decorated"),
    "has no hook": ("", "no function decorated"),
    "has an async hook": (announcing("bad").replace("def sands", "async def sands"), "not async"),
    "gives its hook an argument": (announcing("bad").replace("tors()", "tors(app)"), "app"),
    "raises in its hook": (announcing("bad", "1 / 0"), "ZeroDivisionError"),
    "returns a bare class": (announcing("bad", "Quiet"), "Factory objects"),
    "uses a path as a name": (announcing("../bad"), "may hold only"),
    "is for another contract": (announcing("bad", "Factory(Quiet, contract=2)"), "version 2"),
    "lacks its SDK": (
        announcing("bad", "Factory(Quiet, requires=('no_sdk.client',), install='get it')"),
        "it needs no_sdk.client; run: get it",
    ),
}


@pytest.mark.parametrize(("source", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_is_named_and_harms_no_other(install, cli, source, reason):
    install("bad", source)
    install("good", announcing("good"))
    listed = problems(cli("plugins", "--json"))
    assert reason in listed["sandsmith-bad", "bad"]
    assert listed["sandsmith-good", "good"] is None
    assert listed["sandsmith", "subprocess"] is None
    assert Plugins().load("validator", "good").__name__ == "Quiet"
    with pytest.raises(ConfigError) as raised:
        Plugins().load("validator", "bad")
    assert reason in str(raised.value)


@pytest.mark.parametrize(
    ("factory", "reason"),
    [
        ("Factory('no_such_sdk:Thing')", "importing no_such_sdk:Thing failed"),
        ("Factory('json:Missing')", "AttributeError"),
        ("Factory('json:JSONDecoder')", "not a subclass of sandsmith.core.Validator"),
        ("Factory(Validator)", "does not define check"),
    ],
)
def test_an_implementation_is_imported_only_when_asked(install, cli, factory, reason):
    install("late", announcing("late", factory))
    assert problems(cli("plugins", "--json"))["sandsmith-late", "late"] is None
    assert reason in problems(cli("plugins", "--json", "--load"))["sandsmith-late", "late"]
    with pytest.raises(ConfigError, match=reason):
        Plugins().load("validator", "late")


def test_a_used_name_is_an_error_that_names_both_until_one_is_disabled(install, cli):
    install("rival", announcing("scripted", hook="sandsmith_model_providers"))
    listed = problems(cli("plugins", "--json"))
    assert listed["sandsmith", "scripted"] == listed["sandsmith-rival", "scripted"]
    assert listed["sandsmith", "ollama"] is None
    with pytest.raises(ConfigError, match=r"(?=.*sandsmith-rival)(?=.*sandsmith-models)"):
        Plugins().load("model", "scripted")
    assert Plugins(["sandsmith-rival"]).load("model", "scripted").__name__ == "Scripted"


@pytest.mark.parametrize("spelling", ["risky", "sandsmith-risky", "Sandsmith_Risky"])
def test_a_disabled_plugin_is_listed_but_never_imported(install, cli, spelling):
    install("risky", "open('imported', 'w').close()\n" + announcing("rule"))
    Path("sandsmith.yaml").write_text(f"plugins: {{disabled: [{spelling}]}}")
    result = cli("plugins", "--json")
    assert "disabled" in problems(result)["sandsmith-risky", "risky"]
    assert not result.stderr
    assert not Path("imported").exists()
    Plugins()
    assert Path("imported").exists()


def test_a_built_in_can_be_disabled():
    with (
        sandsmith.Sandsmith({"plugins": {"disabled": ["subprocess"]}}) as app,
        pytest.raises(ConfigError, match="disabled"),
    ):
        app.open_sandbox("subprocess")


def test_a_misspelled_disabled_name_gets_a_warning(cli):
    Path("sandsmith.yaml").write_text("plugins: {disabled: [olama]}")
    assert "Did you mean 'ollama'?" in cli("plugins").stderr


def test_a_hook_from_a_newer_version_may_be_optional(install):
    newer = "@hookimpl(optionalhook=True)\ndef sandsmith_future():\n    return {}\n"
    install("ahead", announcing("ahead") + newer)
    assert "ahead" in Plugins().names("validator")


def test_what_a_plugin_prints_or_says_cannot_spoil_the_listing(install, cli):
    install(
        "noisy", "print('hello')\n" + announcing("noisy", r"Factory(Quiet, summary='\x1b[2J[b]')")
    )
    assert ("sandsmith-noisy", "noisy") in problems(cli("plugins", "--json"))
    assert r"\x1b[2J[b]" in cli("plugins").stdout


def test_listing_imports_no_sdk():
    code = (
        "import sys; from sandsmith.plugins.manager import Plugins; Plugins(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sandsmith.models" in loaded
    heavy = {"docker", "httpx", "pandas", "langgraph", "langchain_core", "xllamacpp", "e2b"}
    assert not heavy & set(loaded)

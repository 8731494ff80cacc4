import json
from contextlib import closing
from pathlib import Path

import pytest

from sandsmith.cli.builds import read_spec
from sandsmith.core import InputError
from sandsmith.workflows.checkpoints import FORMAT
from tests.build.toy import Toy, blocks, fixed, planned, verdict
from tests.workflow_support import command, script, stored_run

pytestmark = pytest.mark.usefixtures("toy_plugin")

TOY = ["--kind", "toy", "--out", "out"]


def test_the_report_has_the_steps_attempts_packages_and_cost(monkeypatch):
    flags = script([*planned(libraries=["left-pad"]), blocks(a="BUG \x1b[2J"), verdict("give_up")])
    monkeypatch.setenv("SANDSMITH_LLM__PRICES", f'{{"{flags[1]}": {{"input": 1, "output": 2}}}}')
    Path("spec.md").write_text("A toy from a file.")
    done = command("build", "spec.md", *TOY, *flags, "-d")
    assert done.exit_code == 1
    header = "Step Seconds Tokens in Tokens out Tokens/s Cost Model Notes"
    assert done.stdout.split("\n")[0].split() == header.split()
    for expected in ("build failed", "gave up", "added: left-pad 1", "Attempt 1 got furthest"):
        assert expected in done.stdout
    assert "A toy from a file." in done.stderr
    assert "\x1b" not in done.output


def test_credentials_reach_the_installer_and_nothing_else(monkeypatch):
    secret, address = "s3cr3t-t0ken", "http://me:s3cr3t-t0ken@127.0.0.1:9/simple"
    leaking = f"""
        test "$REGISTRY" = {address} && grep -q CERTIFICATE "$CA" && ! grep -q KEY "$CA" || exit 1
        mkdir -p vendor; echo "$REGISTRY" | tee vendor/base needs.lock
    """
    monkeypatch.setattr(Toy, "installing", leaking)
    # Reversed, so that nothing on the host would know it for the secret.
    prying = "(env; cat vendor/* needs.lock) | rev; ! grep -r BUG src"
    monkeypatch.setattr(Toy, "building", prying)
    pem = "-----BEGIN {0}-----\nAAAA\n-----END {0}-----\n"
    Path("ca.pem").write_text(pem.format("CERTIFICATE") + pem.format("PRIVATE KEY"))
    flags = [*script([*planned(), blocks(a="BUG")]), "--ca-file", "ca.pem", "-d"]
    first = command("build", "A toy.", *TOY, *flags, "--registry", address)
    again = first.stderr.partition("Continue it with: sandsmith ")[2].split("\n")[0].split()
    assert again[-2:] == ["--registry", "URL"]
    script(fixed(a="good"))
    assert "Give it again, with --registry" in command(*again[:-2]).stderr
    last = command(*again[:-1], address, "--json", "-d")
    assert json.loads(last.stdout)["status"] == "done"
    assert Path("out/needs.lock").read_text() == "http://127.0.0.1:9/simple\n"
    kept = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    everything = kept.decode(errors="replace") + first.output + last.output
    assert "xxx@127.0.0.1:9"[::-1] in everything
    assert secret not in everything
    assert secret[::-1] not in everything


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Give a SPEC"),
        (["specs/blog.md"], "There is no file specs/blog.md"),
        (["spec.markdown"], "There is no file spec.markdown"),
        (["SPEC.PDF"], "There is no file SPEC.PDF"),
        (["."], "Cannot read the spec"),
        (["A toy.", "--kind", "nextj"], "Did you mean 'nextjs'?"),
        (["A toy.", "--out", "sandsmith.yaml"], "is not a folder"),
        (["A toy.", "--out", "."], "is not empty"),
        (["A toy.", "--proxy", "me:hunter2@host"], "Bad setting 'build.proxy'"),
        (["--resume", "00000000", "--kind", "toy"], "keeps its own --kind"),
    ],
)
def test_bad_input_is_explained(arguments, said):
    done = command("build", *arguments, *script([]))
    assert (done.exit_code, said in done.stderr) == (2, True), done.stderr
    assert "hunter2" not in done.output


@pytest.mark.parametrize("content", ["A toy.".encode("utf-16-le"), bytes(9), b"%PDF\xe2\xe3"])
def test_a_spec_that_is_not_text_is_refused(content):
    Path("spec.md").write_bytes(content)
    with pytest.raises(InputError, match="not text in UTF-8"):
        read_spec("spec.md")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_is_read_from_a_file_or_from_standard_input(encoding, monkeypatch):
    Path("spec.md").write_text("A café.", encoding=encoding)
    with Path("spec.md").open() as piped:
        monkeypatch.setattr("sys.stdin", piped)
        assert read_spec("spec.md") == read_spec("-") == "A café."


def test_missing_node_is_reported_before_any_model_call(monkeypatch):
    monkeypatch.setenv("SANDSMITH_SANDBOX__ENV__PATH", "/nowhere")
    done = command("build", "A blog.", "--kind", "nextjs", "--out", "out", *script([]))
    assert (done.exit_code, Path("out").exists()) == (3, False)
    assert "The sandbox has no Node.js. Install Node.js 20.9 or later" in done.stderr


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_run_in_every_format_resumes(version):
    script(fixed(a="good"))
    end = json.loads(command("build", "--resume", stored_run("build", version), "--json").stdout)
    assert [attempt["action"] for attempt in end["attempts"]] == ["mechanical", "fix", None]
    assert [Path("out/src", name).read_text() for name in "ab"] == ["good\n", "word\n"]


@pytest.mark.slow
def test_packages_are_carried_between_the_sandboxes_of_a_cloud(monkeypatch):
    """The service is a stand-in, so this tests the transfers and not the isolation."""
    from tests.cloud.http_stand_ins import Daytona

    with closing(Daytona()) as cloud:
        for name, value in cloud.variables.items():
            monkeypatch.setenv(name, value)
        flags = script([*planned(), blocks(a="good")])
        Path("sandsmith.yaml").unlink()
        done = command("build", "A toy.", *TOY, *flags, "--sandbox", "daytona")
        assert (done.exit_code, bool(cloud.created), bool(cloud.boxes)) == (0, True, False), (
            done.output
        )


@pytest.mark.slow
def test_doctor_says_what_can_be_built_and_a_lack_fails_nothing(monkeypatch):
    monkeypatch.setenv("SANDSMITH_SANDBOX__ENV__PATH", "/nowhere")
    found = json.loads(command("doctor", *script(["Hello."]), "--json").stdout)
    details = {check["name"]: check["detail"] for check in found["checks"]}
    assert (found["ok"], details["build nextjs"]) == (
        True,
        "Not available. The sandbox has no Node.js.",
    )

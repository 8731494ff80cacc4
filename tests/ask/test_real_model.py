"""The main job with the real embedded model, in the checkout and installed outside it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

ROOT = Path(__file__).parents[2]
PENGUINS = ROOT / "examples/data/penguins.csv"
ANOVA = "Run an ANOVA of body mass by species, with Tukey HSD and effect sizes"
# The default model is five times as slow, and `make demo` tries that one.
MODEL = "embedded:HuggingFaceTB/SmolLM2-360M-Instruct"

pytestmark = pytest.mark.real_model


def ask(question, python=sys.executable):
    command = [Path(python).with_name("sandsmith"), "ask", question, PENGUINS, "--json"]
    done = subprocess.run([*command, "--model", MODEL], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def check_anova(answer):
    table = pd.read_csv(PENGUINS).dropna(subset="body_mass_g")
    samples = [masses for _, masses in table.groupby("species")["body_mass_g"]]
    anova, tukey, found = stats.f_oneway(*samples), stats.tukey_hsd(*samples), answer["result"]
    assert (found["f_statistic"], found["p_value"]) == pytest.approx(tuple(anova), rel=1e-9, abs=0)
    assert [(p["mean_difference"], p["p_adjusted"]) for p in found["tukey_hsd"]] == [
        pytest.approx((tukey.statistic[pair], tukey.pvalue[pair]))
        for pair in ((0, 1), (0, 2), (1, 2))
    ]


def test_the_demo_matches_scipy_and_is_then_reused():
    first, again = ask(ANOVA), ask(ANOVA)
    check_anova(first)
    assert not first["reused"]
    assert first["usage"]["model_calls"] in (1, 2)  # with the reading test, if it does not confirm
    assert (again["reused"], again["usage"]["model_calls"], again["result"]) == (
        True,
        0,
        first["result"],
    )


def test_a_small_models_code_is_shown_with_a_warning_or_fails():
    """It is not always right: it has given the arithmetic mean here."""
    answer = ask("What is the geometric mean of body_mass_g?")
    assert answer["usage"]["model_calls"] >= 2
    if answer["status"] == "answered":
        assert answer["trust"] == "checked"
        assert "df['body_mass_g']" in answer["method"]
        assert any("The model is small" in warning for warning in answer["warnings"])
    else:
        assert answer["result"] is None
        assert list(Path(".sandsmith/tools/rejected").glob("*.report.json"))


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(source, tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent)
    python = tmp_path / "env/bin/python"
    url = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([uv, "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
        url = next(tmp_path.glob("*.whl")).as_uri()
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, tmp_path / "env"], check=True)
    install = [uv, "pip", "install", "-q", "-p", python, f"sandsmith[embedded] @ {url}"]
    subprocess.run(install, check=True, env={**os.environ, "UV_LINK_MODE": "hardlink"})
    check_anova(ask(ANOVA, python))

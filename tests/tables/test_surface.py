"""The `data` command, the profile, and the loader as a text."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sandsmith.cli import build
from sandsmith.core.config.data import DataConfig
from sandsmith.tables import profile, sniff

SALES = "Sales\ncity;day;amount\nOslo;01/02/2024;1,5\noslo;03/04/2024;\nRome;05/06/2024;4\n"


@pytest.fixture
def sales(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text(SALES)
    return path


def data(*arguments):
    return CliRunner().invoke(build(), ["data", *map(str, arguments)])


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_json(sales):
    shown = json.loads(data(sales, "--json", "--date-order", "mdy").stdout)
    assert shown["rows"] == 3
    assert [(c["name"], c["type"], c["missing"]) for c in shown["columns"]] == [
        ("city", "text", 0),
        ("day", "date", 0),
        ("amount", "number", 1),
    ]
    assert shown["columns"][1]["maximum"] == "2024-05-06"
    assert (shown["layout"]["delimiter"], shown["layout"]["skip_rows"]) == (";", 1)


def test_text_names_what_is_in_doubt(sales):
    result = data(sales)
    assert result.exit_code == 0
    assert "3 rows, 3 columns" in result.stdout
    assert "1.5 to 4.0" in result.stdout
    assert "--date-order dmy" in result.stderr
    assert "both 'Oslo' and 'oslo'" in result.stderr


def test_a_flag_beats_the_config_file_and_silence_does_not(sales):
    Path("sandsmith.yaml").write_text("data: {date_order: dmy}")
    assert "2024-06-05" in data(sales).stdout
    assert "2024-05-06" in data(sales, "--date-order", "mdy").stdout


def test_cells_and_names_are_not_markup(sales):
    sales.write_text("[red]a\x1b[2J,b\n[bold]x[/],\x1b]0;title\x07\n")
    shown = data(sales).output
    assert "[bold]x[/]" in shown
    assert "[red]a" in shown
    assert "\x1b" not in shown


def test_bad_input_exits_with_2():
    result = data("absent.csv")
    assert result.exit_code == 2
    assert "absent.csv. There is no such file" in result.stderr


def test_a_profile_is_strict_json(sales):
    sales.write_text("a,b,c\ninf,,true\n1.5,,\n")
    found = profile(sales, sniff(sales, DataConfig()))
    json.dumps(found.model_dump(), allow_nan=False)
    assert [(c.missing, c.values) for c in found.columns] == [(0, [1.5]), (2, []), (1, [True])]


def test_sniffing_text_imports_no_data_stack(sales):
    code = (
        "import sys, pathlib, sandsmith.tables as t, sandsmith.core.config.data as c;"
        "t.sniff(pathlib.Path('sales.csv'), c.DataConfig());"
        "print({'pandas', 'numpy', 'pyarrow'} & set(sys.modules))"
    )
    assert python(code) == "set()"

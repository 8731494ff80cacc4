"""Code that was written for a notebook, beyond the conformance suite."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.core.guest.program import magics
from sandsmith.core.guest.program.calls import Stream


@pytest.fixture(scope="module")
def box(app):
    with app.open_sandbox(timeout_seconds=60) as opened:
        yield opened


@pytest.mark.parametrize(
    ("code", "stdout", "value"),
    [
        ("n = 2\n!echo {n + 1} $n '$n' {{n}} ${USER}", "3 2 $n {n} sandbox\n", None),
        ("!echo a b | awk '{print $2}' | awk '{print}'", "b\n", None),
        ("for n in 'ab':\n    !echo {n}", "a\nb\n", None),
        ("def f(local):\n    !echo $local\nf(7)", "7\n", None),
        ("!echo one \\\n  two\n3", "one two\n", "3"),
        ('!echo "it\'s" \\(\n!echo b', "it's (\nb\n", None),
        ("found = !printf 'a\\nb'\nfound", "", "['a', 'b']"),
        ("text = '''\n!ls\n%pip'''\n!true\ntext, (7\n%4)", "", "('\\n!ls\\n%pip', 3)"),
        ("%env A=b c\nseen = %env A\nseen", "", "'b c'"),
        ("%%writefile made.py\nX = 1\n", "", None),
        ("%%bash\nfor n in {1..2}; do echo $n; done", "1\n2\n", None),
        ("import asyncio\nasync def f(): return 1\nasyncio.run(f())", "", "1"),
    ],
)
def test_ipython_syntax(box, code, stdout, value):
    result = box.run(code)
    assert (result.status, result.stdout, result.value) == ("ok", stdout, value)


def test_timed_code_keeps_its_variables_and_value(box):
    for code in ("%time timed = 1\ntimed", "%%time\ntimed = 1\n!true\ntimed"):
        result = box.run(code)
        assert (result.value, result.stdout[:10]) == ("1", "Wall time:")


def test_a_failed_command_is_never_silent(box):
    assert "status 3" in box.run("!exit 3").stderr
    assert box.run("%%sh\nexit 3").error.type == "CalledProcessError"
    assert "pip" in box.run("%pip --version").stdout


def test_errors_keep_their_lines_and_show_only_the_codes_frames(box):
    trace = box.run("!true \\\n  x\nimport asyncio\nawait asyncio.sleep(0)\n1 / 0").error.traceback
    assert ("line 5" in trace, trace.count("File ")) == (True, 1)
    for code in ("%%capture\n1", "len?"):
        assert "IPython syntax" in box.run(code).error.message
    assert "IPython" not in box.run("!true\ndef f(:").error.message


@given(st.lists(st.sampled_from(["!", "%", "cd", "x", "=", " ", "\n", "\\", "'", "(", ")", "?"])))
def test_any_text_parses_or_is_a_syntax_error_and_python_is_never_rewritten(pieces):
    source = "".join(pieces)
    try:
        plain = ast.dump(ast.parse(source))
    except SyntaxError:
        plain = None
    try:
        parsed = ast.dump(magics.parse(source, "cell"))
    except SyntaxError:
        assert plain is None
    else:
        assert parsed == plain if plain else magics.NAME in parsed


def test_an_interrupted_await_leaves_no_task_and_threads_work_after_a_restore(box):
    box.run("import asyncio; await asyncio.to_thread(int)")
    result = box.run("await asyncio.gather(asyncio.sleep(60), asyncio.sleep(60))", timeout=0.3)
    assert (result.status, result.state_lost) == ("timeout", False)
    saved = box.snapshot()
    box.restore(saved)
    assert box.run("await asyncio.to_thread(int), len(asyncio.all_tasks())").value == "(0, 1)"


def test_a_timeout_in_a_tqdm_loop_keeps_the_variables(box):
    pytest.importorskip("tqdm")
    box.run("import time, tqdm")
    result = box.run("for step in tqdm.trange(600): time.sleep(0.1)", timeout=0.5)
    assert (result.status, result.state_lost) == ("timeout", False)


def test_libraries_show_things_their_own_way_and_figures_have_captions(box):
    draw = """
import matplotlib.pyplot as plt, webbrowser
from PIL import Image
figure, plots = plt.subplots(2, 3)
figure.suptitle("All")
plots[0, 0].hist([1, 2]); plots[0, 1].boxplot([1, 2]); plots[0, 2].pie([1, 2])
figure.colorbar(plots[1, 0].imshow([[1]]))
plots[1, 1].scatter([1], [1]); plots[1, 1].plot([1, 2], label="fit"); plots[1, 1].legend()
figure.show()
Image.new("L", (2, 2)).show()
open("page.html", "w").write("<p>hi")
webbrowser.open_new_tab("page.html")
"""
    figure, image, page = box.run(draw).displays
    assert figure["text/plain"].split("\n  ") == [
        "Figure, title 'All'",
        *(f"{kind} plot" for kind in ("histogram", "box", "pie", "image")),
        "scatter and line plot, legend 'fit'",
    ]
    assert ("image/png" in image, page["text/html"]) == (True, "<p>hi")


@pytest.mark.slow
def test_plotly_and_altair_show_their_figures(box):
    code = "import plotly.express as px; px.bar({'a': [1], 'b': [2]}, 'a', 'b', title='T').show()"
    (shown,) = box.run(code).displays
    assert shown["text/plain"] == "Figure\n  bar plot, title 'T', x 'a', y 'b'"
    assert shown["application/vnd.plotly.v1+json"]["data"][0]["type"] == "bar"
    code = "import altair; altair.Chart(altair.Data(values=[{'a': 1}])).mark_bar().show()"
    assert "vega" in box.run(code).displays[0]["text/html"]


@given(st.lists(st.text("aé東", max_size=40)), st.integers(0, 80))
def test_cut_output_is_its_start_and_its_end_and_counts_the_rest(pieces, room):
    stream, whole = Stream(room, 64), "".join(pieces).encode()
    start = b"".join(stream.add(piece.encode()) for piece in pieces)
    end = stream.take_end()
    assert (start, stream.cut) == (whole[:room], len(whole) > room + 64)
    if stream.cut:
        _, note, kept = end.decode().split("\n")
        assert whole.endswith(kept.encode())
        assert int(note.split()[1]) == len(whole) - room - len(kept.encode())
        assert len(end) <= 64
    else:
        assert start + end == whole

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.core import InputError
from sandsmith.integrations._root import Root


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    top = tmp_path_factory.mktemp("top")
    inside = ["a.csv", "sub/a.csv", ".env", ".git/a.csv", "sandsmith.yaml", "own.yaml"]
    for name in ["secret.csv", "data2/a.csv", *(f"data/{name}" for name in inside)]:
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_text("allowed" if name in ("data/a.csv", "data/sub/a.csv") else "secret")
    links = {"in": "sub/a.csv", "out": "../secret.csv", "up": "..", "env": ".env", "loop": "loop"}
    for name, target in links.items():
        (top / "data" / name).symlink_to(target)
    os.mkfifo(top / "data/pipe")
    (top / "alias").symlink_to("data")
    return Root(top / "alias", top / "alias/own.yaml")


@pytest.mark.parametrize("name", ["a.csv", "sub/../a.csv", "in", "up/data/a.csv", "{}/a.csv"])
def test_a_file_inside_is_found(root, name):
    assert root.file(name.format(root.folder)).read_text() == "allowed"


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["../secret.csv", "../absent.csv", "out", "up/secret.csv", "{}2/a.csv"], "leads outside"),
        ([".env", "env", ".git/a.csv", "sandsmith.yaml", "own.yaml"], "hidden or holds settings"),
        (["absent.csv", "sub", "pipe", "loop", "x" * 300], "no file"),
        (["loop/../out"], "no file|leads outside"),
        (["", "a\0.csv", "\ud800", "x" * 5000], "Give the path"),
    ],
)
def test_anything_else_is_refused(root, names, said):
    for name in names:
        with pytest.raises(InputError, match=said):
            root.file(name.format(root.folder))


_PARTS = ["..", ".", "sub", "up", "out", "in", "env", "loop", "data", "data2", "a.csv"]


@given(st.lists(st.sampled_from(_PARTS), max_size=3), st.sampled_from(_PARTS[4:]))
def test_no_path_leads_to_a_secret(root, folders, name):
    try:
        path = root.file("/".join([*folders, name]))
    except InputError:
        return
    assert Path(path).read_text() == "allowed"

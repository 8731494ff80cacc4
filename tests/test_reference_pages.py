"""The reference pages say what the code does."""

import pytest

from tests.reference_pages import FOLDER, PAGES, sections

pytestmark = pytest.mark.slow  # the settings page loads every vendor's SDK


@pytest.mark.parametrize("page", PAGES)
def test_the_page_is_current(page):
    assert (FOLDER / page).read_text() == PAGES[page](), "run: python -m tests.reference_pages"


def test_every_setting_is_explained():
    bare = [(title, key) for title, _, rows in sections() for key, _, said in rows if not said]
    assert bare == []

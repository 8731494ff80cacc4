"""Generated files: tables come back as written, and the quick routes change nothing."""

import csv
import io
from contextlib import suppress
from datetime import date, datetime
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.tables import sniff
from sandsmith.tables.loader import columns, delimited
from sandsmith.tables.loader.load import load_table

WORDS = st.text('abé ,;|\t"\n', max_size=8).map(lambda text: f"w{text}w")
ROWS = st.lists(
    st.tuples(
        WORDS,
        st.integers(-(10**12), 10**12),
        st.floats(-1e12, 1e12),
        st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    ),
    min_size=1,
    max_size=12,
)
CELLS = st.sampled_from(
    [
        *("", " ", "1", "22", "-3", "007", "1.5", "0.25", "NA", "x", "é", "Total", "a", "b", "c"),
        *('"q"', '"1,5"', ' "s"', '"l\nm"', "2024-01-31", "1/2/2024", "true", "1e3", "$4"),
    ]
)
GRIDS = st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=6)


@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_round_trip(read, rows, delimiter, ending, encoding, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([("word", "count", "size", "day"), *rows])
    found = read(text.getvalue().encode(encoding), decimal="point")
    expected = [(*row[:3], datetime.fromordinal(row[3].toordinal())) for row in rows]
    assert list(zip(*found.values.values(), strict=True)) == expected


@given(grid=GRIDS, name=st.sampled_from("abc"))
def test_every_route_gives_the_same_table(read, grid, name):
    text = "\n".join(map(",".join, ["abc", *grid]))
    settings = {"skip_rows": 0, "header_rows": 1, "delimiter": ","}
    quick = read(text, **settings)
    with mock.patch.object(delimited, "_read_regular", return_value=None):
        slow = read(text, **settings)
    assert (quick.values, quick.types, quick.problems) == (slow.values, slow.types, slow.problems)
    assert read(text, [name], **settings).values == {name: quick.values[name]}


@given(
    cells=st.one_of(
        st.lists(st.floats(-1e7, 1e7).map(form.format), min_size=1, max_size=5)
        for form in ("${:,.2f}", "{:,.3f}", "{:.1f}%", "{:08.2f} kg")
    )
    | st.one_of(
        st.lists(st.datetimes(datetime(1900, 1, 1)).map(form.format), min_size=1, max_size=5)
        for form in (
            "{:%m/%d/%Y %I:%M %p}",
            "{:%d.%m.%Y %H:%M:%S}",
            "{:%Y-%m-%dT%H:%M:%S.%fZ}",
            "{:%d %b %Y %H:%M-05:00}",
        )
    ),
    extra=st.sampled_from([[], [""], ["7"]]),
    swap=st.booleans(),
)
def test_uniform_columns_read_as_they_would_one_by_one(read, cells, extra, swap):
    text = "\n".join(["k;v", *(f"x;{cell}" for cell in cells + extra)])
    text = text.translate(str.maketrans(".,", ",.")) if swap else text
    quick = read(text, header_rows=1, skip_rows=0)
    with mock.patch.multiple(columns, uniform_numbers=None, uniform_moments=None):
        slow = read(text, header_rows=1, skip_rows=0)
    for part in ("values", "types", "problems", "warnings"):
        assert getattr(quick, part) == getattr(slow, part)


@given(st.binary(max_size=60) | st.text("a1,;\t \"'\n\r.-[]{}:\\#é\0", max_size=40))
def test_any_file_is_read_or_refused(read, content):
    with suppress(InputError):
        table = read(content).table
        assert table.columns.is_unique
        assert all(name and name == name.strip() for name in table)


def test_a_clean_file_is_parsed_once_and_never_by_line(tmp_path):
    path = tmp_path / "input"
    path.write_text("id,day,size,word\n" + '1,2024-01-31,0.5,"a, b"\n' * 2000)
    with (
        path.open("rb") as lent,
        mock.patch.object(delimited, "_read_by_line") as by_line,
        mock.patch.object(delimited, "_read_regular", wraps=delimited._read_regular) as regular,
    ):
        table, _ = load_table(lent.fileno(), sniff(path, DataConfig()))
    assert table.shape == (2000, 4)
    assert (by_line.call_count, regular.call_count) == (0, 1)

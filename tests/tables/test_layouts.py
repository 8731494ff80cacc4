"""Files that are saved differently give the same table, and no row goes unreported."""

from datetime import datetime

import pytest

from sandsmith.core.errors import InputError

CLEAN = (
    "city,day,amount,zip\n"
    "Köln,2024-01-15,1200.5,01234\n"
    "Oslo,2024-02-03,-20.75,90210\n"
    "Zürich,2024-03-28,5.5,00501\n"
    "Oslo,2024-12-01,,10001\n"
)
HEADER, *ROWS = CLEAN.splitlines()
BODY = CLEAN.partition("\n")[2]
TABLE = {
    "city": ["Köln", "Oslo", "Zürich", "Oslo"],
    "day": [datetime(2024, m, d) for m, d in [(1, 15), (2, 3), (3, 28), (12, 1)]],
    "amount": [1200.5, -20.75, 5.5, None],
    "zip": ["01234", "90210", "00501", "10001"],
}


def quoted(mark, between=","):
    lines = (line.split(",") for line in CLEAN.splitlines())
    return "\n".join(between.join(mark + cell + mark for cell in line) for line in lines)


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "padding": CLEAN.replace(",", " , "),
    "quotes": quoted('"'),
    "single quotes": quoted("'"),
    "space before quotes": quoted('"', ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty lines": "\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "loose accents": CLEAN.replace("ö", "o\u0308"),
    "excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
}
REPORTED = {
    "windows-1252": (CLEAN.encode("cp1252"), "cp1252"),
    "title": ("Sales 2024\n\n" + CLEAN, "1 row above"),
    "padded title": ("Sales 2024,,,\n,,,\n" + CLEAN, "1 row above"),
    "title with commas": ("Sales by city, by day, and so on, in euros, net\n" + CLEAN, "1 row"),
    "export details": ("Author,Ann\nSaved,2024-12-24\n" + CLEAN, "2 rows above"),
    "comments": ("# one, two\n# three\n" + CLEAN, "2 rows above"),
    "group names": ("Where,,What,\n" + CLEAN, "2 rows as the header"),
    "units": (f"{HEADER}\n,,EUR,\n{BODY}", "2 rows as the header"),
    "doubled header": (f"{HEADER}\n{CLEAN}", "2 rows as the header"),
    "joined files": ("\n".join([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]), "1 repeated header row"),
    "blank rows": (CLEAN.replace("\nZ", "\n,,,\nZ") + ",,,\n", "2 blank rows"),
    "total": (CLEAN + "Total,,1185.25,\n", "'Total': it adds up"),
    "footnote": (CLEAN + "\nSource: the shop\n", "1 note below"),
}


@pytest.mark.parametrize("name", SAME)
def test_other_forms_give_the_same_table(read, name):
    found = read(SAME[name])
    assert found.values == TABLE
    assert list(found.types.values()) == ["text", "date", "number", "text"]
    assert not found.problems


@pytest.mark.parametrize("name", REPORTED)
def test_what_is_guessed_or_left_out_is_reported(read, name):
    content, warning = REPORTED[name]
    found = read(content)
    assert found.values == TABLE
    assert warning in found.warnings


@pytest.mark.parametrize("name", [*SAME, *REPORTED])
def test_one_column_has_the_same_rows_as_all(read, name):
    content = SAME.get(name) or REPORTED[name][0]
    assert read(content, ["amount", "absent"]).values == {"amount": TABLE["amount"]}


def test_a_clean_file_has_no_warnings(read):
    assert read(CLEAN).warnings == ""


def test_no_header(read):
    found = read(BODY)
    assert list(found.values) == ["column_1", "column_2", "column_3", "column_4"]
    assert list(found.values.values()) == list(TABLE.values())
    assert "--header-rows 1" in found.warnings


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("land,2019,2020\nA,1,2\nB,3,4\n", ["land", "2019", "2020"], 2),
        ("id,400,410,420\nA,1,5,2\nB,3,4,9\n", ["id", "400", "410", "420"], 2),
        (" a ,a,,a_2\n1,2,3,4\n", ["a", "a_3", "column_3", "a_2"], 1),
        (",North,,South,\nid,Q1,Q2,Q1,Q2\n1,2,3,4,5\n6,7,8,9,1\n", None, 2),
        (",v\n0,a\n1,b\n", ["column_1", "v"], 2),
        ('"a","b"\n"1",x,2\n"2",y,3\n', ["column_1", "a", "b"], 2),
        ("a,b\n", ["a", "b"], 0),
        ("price\n1,5\n2,25\n3\n", ["price"], 3),
        ("name\nLovelace, Ada\nHopper, Grace\nKay, Alan\n", ["name"], 3),
        ("Prices\n\nprice\n1.5\n2\n", ["price"], 2),
        ("a b c\n1 2 3\n4  5 6\n", ["a", "b", "c"], 2),
        ("Teams, by town\n\nname,town,team\nAnn,Oslo,a\n", ["name", "town", "team"], 1),
        ("id,x,y\nAnn,absent,ill\nBob,3,4\nCy,5,6\nDi,7,8\n", ["id", "x", "y"], 4),
        ("a,b\nA,1\nB,2\n\nc,d\nC,3\nD,4\nE,5\n", ["a", "b"], 6),
        ("name,x,y\nAnn,1,2\nBob,,\nCy,,\n", ["name", "x", "y"], 3),
    ],
)
def test_headers(read, text, names, rows):
    table = read(text).table
    assert list(table) == (names or ["id", "North Q1", "North Q2", "South Q1", "South Q2"])
    assert len(table) == rows


def test_flags_overrule_the_guesses(read):
    found = read('a "title\nx:y\n1:2\n', skip_rows=1, delimiter=":", header_rows=0)
    assert found.values == {"column_1": ["x", "1"], "column_2": ["y", "2"]}
    assert read("7,9\n1,2\n", header_rows=1).values == {"7": [1], "9": [2]}
    assert read("a\nŁódź\n".encode("cp1250"), encoding="cp1250").values == {"a": ["Łódź"]}


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва большой город", "Нижний Новгород", "Санкт-Петербург"]),
        ("cp932", ["東京は大きな都市です", "おおさかのてんき", "京都のお寺"]),
        ("cp1253", ["Αθήνα", "Θεσσαλονίκη", "Ηράκλειο"]),
        ("cp1255", ["ירושלים", "תל אביב יפו", "ראשון לציון", "הרצליה", "רמת השרון"]),
        ("cp1256", ["القاهرة", "الرياض", "الدار البيضاء"]),
        ("gb18030", ["北京是中国的首都", "上海市", "广州的天气"]),
        ("cp949", ["서울특별시", "부산광역시", "대전의 날씨"]),
        ("big5", ["台北是一個大都市", "高雄市", "新竹的天氣"]),
        ("cp1252", ["São Paulo", "Besançon", "Düsseldorf"]),
        ("cp1252", ["it’s here", "plain words", "at 20°C", "a £5 note"]),
        *((name, ["São Paulo", "東京", "£5 off"]) for name in ("utf-16", "utf-16-le", "utf-32")),
    ],
)
@pytest.mark.parametrize("repeats", [1, 6_000])
def test_other_encodings(read, encoding, words, repeats):
    words = words * repeats
    assert read("\n".join(["city", *words]).encode(encoding)).values == {"city": words}


@pytest.mark.parametrize("sign", ["£", "€", "é", "✓"])
def test_utf8_is_never_taken_for_a_code_page(read, sign):
    words = [f"{sign}{n} x{sign}" for n in range(40)]
    found = read("\n".join(["note", *words]).encode())
    assert (found.values, found.warnings) == ({"note": words}, "")


def test_the_only_accent_is_on_the_last_line(read):
    text = "a,b\n" + "1,plain\n" * 50_000 + "2,café\n"
    assert read(text.encode("cp1252")).values["b"][-1] == "café"
    with pytest.raises(InputError, match="--encoding"):
        read(text.encode("cp1252"), encoding="utf-8")


def test_quotes_hold_separators_and_lines(read):
    assert read('a,b\n1,"x,""y""\nz"\n2,w\n').values["b"] == ['x,"y"\nz', "w"]
    assert read('a,b\n1,"say \\"hi\\", ok"\n2,z\n').values["b"] == ['say "hi", ok', "z"]
    assert read('a\tb\n1\t"x\n2\ty\n').values["b"] == ['"x', "y"]


@pytest.mark.parametrize("columns", [None, ["a"]])
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("2,y,extra\n3,z\n", "Line 1,002 has 3 cells.*--skip-bad-rows"),
        ('2,"y\n3,z\n', "quote that opens on line 1,002"),
        ('2,"y\n3,z\n4,"w"\n5,v\n', "quote that opens on line 1,002"),
    ],
)
def test_malformed_rows_are_refused_by_line(read, ending, message, columns):
    with pytest.raises(InputError, match=message):
        read("a,b\n" + "1,x\n" * 1000 + ending, columns)


def test_bad_rows_may_be_waived(read):
    found = read("a,b\n1,x\n2,y,extra\n3,z\n", skip_bad_rows=True)
    assert found.values["a"] == [1, 3]
    assert "1 row with too many cells (line 3)" in found.warnings


def test_short_rows_are_kept(read):
    found = read("a,b,c\n1,x,5\n2,y\n3,z,6\n")
    assert found.values["c"] == [5, None, 6]
    assert "too few cells (line 3)" in found.warnings


def test_a_total_that_does_not_add_up_is_kept(read):
    found = read("firm,sales\nShell,10\nBP,20\nTotal,12\n")
    assert found.values["sales"] == [10, 20, 12]
    assert "Kept 1 row labelled as a total" in found.warnings
    assert read("film,sales\nUp,10\nJaws,20\nTotal Recall,12\n").warnings == ""

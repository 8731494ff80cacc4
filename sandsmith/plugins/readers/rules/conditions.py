"""Reads which rows a question is about, and how it groups them."""

from dataclasses import replace
from itertools import takewhile

from sandsmith.core.reading import Filter
from sandsmith.plugins.readers.rules.comparisons import among, condition, negated, read_comparisons
from sandsmith.plugins.readers.rules.items import Item, Run, Unreadable
from sandsmith.plugins.readers.rules.lexicon import FILLER, GRAMMAR, LEXICON
from sandsmith.plugins.readers.rules.names import Names
from sandsmith.plugins.readers.rules.tokens import words

_TESTS = "(CONDITION|LEVELS)"
_AUXILIARIES = ("with", "did", "do", "does", "are", "were", "is", "was", "have", "has", "had")
_NAMED = "named value"  # the text of a value that was said with its column
_EXCLUDING = ("ex", "other", "apart", "ignor", "leav", "outside", "omit", "aside", "but")


def read_conditions(run: Run, names: Names) -> None:
    """Reduce every test to a `CONDITION` or `LEVELS`, and every grouping to a `GROUP`."""
    run.rewrite("(AND|OR|VERSUS) NOT FLAG?", _both_ways)
    run.rewrite("(ROWS|COLUMN)? AND (?=VALUE|FLAG)", _all_but)
    read_comparisons(run, names)
    run.rewrite("COLUMN NOT? MATCH QUOTE", _text_match)
    _read_flags(run)
    _read_values(run)
    _read_missing(run)
    run.rewrite("NOT? COLUMN", _has_any)
    run.rewrite(f"NOT ROWS? {_TESTS} {_TESTS}?", _negation)
    run.rewrite("CONDITION ROWS? OR (?=CONDITION)", lambda m: [m[0], replace(m[-1], kind="EITHER")])
    run.rewrite("(?<!CONDITION) AND CONDITION", _stray_but)
    if run.matches("CONDITION (AND|ROWS)? CONDITION EITHER | EITHER CONDITION AND? CONDITION"):
        raise Unreadable  # nothing says which binds tighter
    while run.rewrite("EITHER CONDITION", _alternative):
        pass
    run.rewrite("CONDITION AND CONDITION", _two_subjects)
    if any(map(_lists_a_noun, zip(run, run[1:], run[2:], strict=False))):
        raise Unreadable
    _read_groups(run)
    # In "issued in 2020", the verb only said which column of dates is meant.
    tested = {item.field for item in run.all("CONDITION")}
    run.skip(lambda item: item.kind == "COLUMN" and item.field in tested and _is_dating(item))
    run.rewrite("(?<!CONDITION) TO (CONDITION|ROWS)", lambda match: match[1])


def _is_dating(column: Item) -> bool:
    return column.field.type == "date" and column.text.endswith("ed")


def _two_subjects(match: Run) -> None:
    """Refuse "the age of women and smokers", which may be about two sets of rows."""
    first, joiner, last = match
    labels = all(isinstance(i.value.value, str) or i.field.yes_no for i in (first, last))
    said_of_rows = first.after("is are was were where when with")
    if labels and joiner.text == "and" and not said_of_rows and not last.after("is are was were"):
        raise Unreadable


def filters_of(items: list[Item]) -> tuple[Filter, ...]:
    """Return the tests in some items. Two that no row could pass together are a misreading."""
    tests = [item.value for item in items if not _is_every_value(item)]
    exact = [t.column for t in tests if t.test in ("==", "in") and not (t.negated or t.either)]
    if len(exact) != len(set(exact)):
        raise Unreadable
    return tuple(tests)


def _is_every_value(item: Item) -> bool:
    return item.kind == "LEVELS" and len(item.value.value) == item.field.distinct


def _lists_a_noun(items: tuple[Item, ...]) -> bool:
    """Say whether this is "price and product", where a noun for rows must be a column."""
    first, joiner, last = items
    kinds = (first.kind, last.kind)
    noun = first if kinds == ("ROWS", "COLUMN") and not first.lead else last
    joined = joiner.kind in ("AND", "VERSUS") and joiner.text != "," and "COLUMN" in kinds
    return joined and noun.kind == "ROWS" and not noun.lead


def _all_but(match: Run) -> list[Item] | None:
    """Read "everyone but Sales" and "all but Sales"."""
    word = match[-1]
    whole = match[0].kind == "ROWS" or any(item.after("all") for item in match)
    return [*match[:-1], replace(word, kind="NOT")] if whole and word.text == "but" else None


def _stray_but(match: Run) -> None:
    """In "each region but the North", and wherever else it follows no test, "but" may negate."""
    if match[0].text == "but" and not (match[1].value.negated or match[1].after("only just for")):
        raise Unreadable


def _both_ways(match: Run) -> list[Item] | None:
    """Read "did and did not survive". "With and without children" has no reading."""
    if not match[0].lead[-1:] or match[0].lead[-1] not in _AUXILIARIES:
        return None
    if match[-1].kind != "FLAG":
        raise Unreadable
    return [match[-1], Item("AND"), *match[1:]]


def _text_match(match: Run) -> Item | None:
    field, text = match[0].field, match[-1]
    if field.type != "text":
        return None
    made = condition(field, match.one("MATCH").value, text.value)
    return negated(made) if match.first("NOT") else made


def _read_flags(run: Run) -> None:
    """Turn "smokers" and "did not survive" into values, unless the column itself is meant."""

    def as_column(match: Run) -> None:
        flag = match.one("FLAG")
        inflected = words(flag.text) != flag.field.words
        if match[0].kind == "FLAG" and (inflected or flag.after("among for who of")):
            return
        if match[0].kind != "BY" or match[0].text != "by" or not flag.text.endswith("s"):
            raise Unreadable

    def value(match: Run) -> list[Item]:
        flag, word = match[-1], match[0]
        assert flag.field.yes_no
        denied = word.kind == "NOT" and not word.text.startswith(_EXCLUDING)
        yes, no = flag.field.yes_no
        made = replace(flag, kind="VALUE", value=(no if denied else yes,))
        return [made] if denied else [*match[:-1], made]

    alone = "FLAG (?!(AND|VERSUS) NOT? FLAG)"
    run.rewrite(f"(BY|DISTINCT|MISSING|COMMONEST|COLUMN AND) {alone} | FLAG AND COLUMN", as_column)
    run.rewrite("NOT? FLAG", value)
    # In "those who survived and those who did not", the second mention is left out.
    run.rewrite("VALUE (AND|VERSUS) ROWS? NOT (?!VALUE|CONDITION|COLUMN|ROWS)", _and_the_rest)


def _and_the_rest(match: Run) -> list[Item] | None:
    first = match[0]
    if not first.field.yes_no:
        return None
    rest = tuple(value for value in first.field.yes_no if value not in first.value)
    return [first, match[1], replace(first, value=rest, lead=())]


def _read_values(run: Run) -> None:
    def named_before(match: Run) -> list[Item] | None:
        sign = match.first("COMPARE")
        if match[0].field != match[-1].field or (sign and sign.value not in ("==", "!=")):
            return None
        denial = [Item("NOT", "not")] if sign and sign.value == "!=" else match.all("NOT")
        return [*denial, replace(match[-1], lead=(), text=_NAMED)]

    def named_after(match: Run) -> Item | None:
        same = match[0].field == match[1].field and set(match[1].lead) <= {"the", "a", "as"}
        return replace(match[0], text=_NAMED) if same else None

    def listed(match: Run) -> list[Item]:
        values = match.all("VALUE")
        kindred = list(takewhile(lambda item: item.field == values[0].field, values))
        end = len(match) if kindred == values else match.index(kindred[-1]) + 1
        head = Run(match[:end])
        made = among(values[0].field, [v for item in head.all("VALUE") for v in item.value], head)
        return [replace(made, text=values[0].text), *match[end:]]

    run.rewrite("COLUMN NOT? COMPARE? VALUE", named_before)
    run.rewrite("VALUE COLUMN", named_after)
    named = {item.field for item in run.all("VALUE") if item.text == _NAMED}
    if any(_needs_its_column(item) and item.field not in named for item in run.all("VALUE")):
        raise Unreadable
    while run.rewrite("VALUE (ROWS? (AND|OR|VERSUS)+ ROWS? VALUE)*", listed):
        pass


def _needs_its_column(value: Item) -> bool:
    """Say whether a value, such as "no", "A" or "12", is too like ordinary words to stand alone."""
    text = value.text
    english = LEXICON.get(words(text), ("CALENDAR",))[0] != "CALENDAR"
    ordinary = english or text in GRAMMAR or text in FILLER or text in ("yes", "true", "false")
    return ordinary or len(text) < 2 or not any(character.isalpha() for character in text)


def _read_missing(run: Run) -> None:
    def test(match: Run) -> Item | None:
        column = match.one("COLUMN")
        if match[0].kind == "COLUMN" and match[-1].after("for in with among"):
            return None
        word = match.first("PRESENT")
        asked = "have has had with is are was were"
        if word and not (match.first("NOT") or match[0].after(asked) or word.after(asked)):
            return None  # "the highest recorded value"
        made = condition(column.field, "missing")
        return negated(made) if bool(match.first("NOT")) != bool(match.first("PRESENT")) else made

    if run.matches("MISSING ROWS? COLUMN AND COLUMN | COLUMN AND COLUMN MISSING"):
        return  # each column is counted by itself
    run.rewrite("COUNT PRESENT COLUMN", lambda m: [m[0], negated(condition(m[2].field, "missing"))])
    run.rewrite("NOT? (MISSING|PRESENT) ROWS? COLUMN", test)
    run.rewrite("(?<!STAT) COLUMN NOT? (MISSING|PRESENT)", test)
    run.rewrite("COLUMN MISSING", lambda match: test(match) if not match[1].lead else None)
    run.rewrite(
        "NOT ROWS? MISSING", lambda match: [] if match[0].text.startswith(_EXCLUDING) else None
    )
    run.skip(lambda item: item.kind == "PRESENT" and item.text != "known")


def _has_any(match: Run) -> Item | None:
    """Read "with children", "no children" and "without a cabin"."""
    column, denied = match[-1], match[0].kind == "NOT"
    field = column.field
    has_zeros = field.measure and field.minimum == 0
    if denied:
        lacking = match[0].text in ("no", "without") or column.after("have has had")
        if not lacking or has_zeros == field.gaps:
            return None
        return condition(field, "==", 0) if has_zeros else condition(field, "missing")
    having = column.after("with have has had any") and not column.after("the")
    some = has_zeros and (field.tally or column.after("a an"))
    if some and having and GRAMMAR.union(("who",)).issuperset(column.lead):
        return condition(column.field, ">", 0)
    return None


def _negation(match: Run) -> list[Item] | None:
    word, (test, *following) = match[0], match.all("CONDITION", "LEVELS")
    if word.text == "no" and test.lead:
        return None
    if following and word.text.startswith(_EXCLUDING):
        return None  # it may exclude the first, or rows that pass both
    return [replace(negated(test), kind="CONDITION"), *following]


def _alternative(match: Run) -> Item:
    return replace(match[1], value=match[1].value.model_copy(update={"either": True}))


def _refuse_mean_of_sums(run: Run) -> None:
    """Refuse "average monthly sales", which may be one mean of each month's total."""
    averaged = any(item.value in ("mean", "median") for item in run.all("STAT", "MODIFIER"))
    if averaged and any(item.field.additive or item.field.tally for item in run.all("COLUMN")):
        raise Unreadable


def _read_groups(run: Run) -> None:
    def group(match: Run) -> list[Item]:
        word = match[0].text
        columns = match.all("COLUMN")
        last = columns[-1].field
        if word == "per":
            _refuse_mean_of_sums(run)
            if last.numeric and (last.additive or not last.categorical):
                raise Unreadable  # "revenue per unit" is a ratio
        # In "by region, sales", the last column is what is measured.
        loose = len(columns) > 1 and last.numeric and not last.categorical
        grouping = columns[:-1] if loose else columns
        groups = [replace(item, kind="GROUP", text=word) for item in grouping]
        return [*groups, *columns[len(groups) :]]

    def of_rows(match: Run) -> list[Item] | None:
        """Read "across all visits" and "the mean fee per visit", which make no groups."""
        word, what = match
        means = {item.value for item in run.all("STAT", "MODIFIER")} in ({"mean"}, {"median"})
        each_row = word.text == "per" and what.kind == "ROWS" and means and not run.all("COUNT")
        return [what] if each_row or word.text.startswith("across") else None

    def adverb(match: Run) -> Item:
        _refuse_mean_of_sums(run)
        return replace(match[0], kind="GROUP")

    run.rewrite("BY+ DISTINCT?", lambda match: match[0])
    run.rewrite("BY COLUMN (AND+ BY? COLUMN)*", group)
    run.rewrite("BY (ROWS|CONDITION|LEVELS)", of_rows)
    run.rewrite("ADVERB", adverb)

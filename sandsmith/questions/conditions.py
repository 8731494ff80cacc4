"""Reads which rows a question is about, and how it groups them."""

from dataclasses import replace

from sandsmith.questions.comparisons import among, condition, negated, read_comparisons
from sandsmith.questions.intent import Filter
from sandsmith.questions.items import Item, Run, Unreadable
from sandsmith.questions.lexicon import FILLER, GRAMMAR, LEXICON
from sandsmith.questions.names import EXACT, SYNONYM, Names

_TESTS = "(CONDITION|LEVELS)"
_AUXILIARIES = ("with", "did", "do", "does", "are", "were", "is", "was", "have", "has", "had")
_MOST = {"more": "most", "less": "least", "fewer": "fewest"}
_EXCLUDING = ("ex", "other", "apart", "ignor", "leav", "outside", "omit", "aside", "but")


def read_conditions(run: Run, names: Names) -> None:
    """Reduce every test to a `CONDITION` or `LEVELS`, and every grouping to a `GROUP`."""
    run.rewrite("(AND|OR|VERSUS) NOT FLAG?", _both_ways)
    run.rewrite("(ROWS|COLUMN)? AND (?=VALUE|FLAG)", _all_but)
    read_comparisons(run, names)
    run.rewrite("COLUMN NOT? MATCH (QUOTE|UNKNOWN|VALUE)", _text_match)
    _read_flags(run)
    _read_values(run)
    _read_missing(run)
    run.rewrite("NOT? COLUMN", _has_any)
    run.rewrite(f"NOT ROWS? {_TESTS} {_TESTS}?", _negation)
    run.rewrite("CONDITION ROWS? OR (?=CONDITION)", lambda m: [m[0], replace(m[-1], kind="EITHER")])
    run.rewrite("(?<!CONDITION) AND CONDITION", _stray_but)
    run.skip(lambda item: item.kind == "MATCH" and item.text in ("contain", "contains"))
    if run.matches("CONDITION AND CONDITION EITHER | EITHER CONDITION AND CONDITION"):
        raise Unreadable  # nothing says which binds tighter
    while run.rewrite("EITHER CONDITION", _alternative):
        pass
    _read_contrasts(run)
    if any(map(_lists_a_noun, zip(run, run[1:], run[2:], strict=False))):
        raise Unreadable
    _read_groups(run)
    # In "issued in 2020", the verb only said which column of dates is meant.
    run.skip(
        lambda i: (
            i.kind == "COLUMN"
            and i.field.type == "date"
            and i.cost > EXACT
            and i.text.endswith("ed")
        )
    )
    run.rewrite("(?<!CONDITION) TO (CONDITION|ROWS)", lambda match: match[1])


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
    whole = word.after("all") or (match[1:] and (match[0].after("all") or match[0].kind == "ROWS"))
    if word.text != "but":
        return None
    return [*match[:-1], replace(word, kind="NOT")] if whole else None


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
    sought = text.value[0] if text.kind == "VALUE" else text.value or text.text
    made = condition(field, match.one("MATCH").value, sought)
    return negated(made) if match.first("NOT") else made


def _read_flags(run: Run) -> None:
    """Turn "smokers" and "did not survive" into values, unless the column itself is meant."""

    def as_column(match: Run) -> None:
        flag = match.one("FLAG")
        if match[0].kind == "FLAG" and (flag.cost > EXACT or flag.after("among for who of")):
            return
        if match[0].kind != "BY" or match[0].text != "by" or not flag.text.endswith("s"):
            raise Unreadable

    def value(match: Run) -> list[Item]:
        flag, word = match[-1], match[0]
        assert flag.field.yes_no
        denied = word.kind == "NOT" and not word.text.startswith(_EXCLUDING)
        made = replace(flag, kind="VALUE", value=(flag.field.yes_no[flag.value == denied],))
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
    def quoted(match: Run) -> list[Item] | None:
        """A quoted value may be among the many that the profile does not list."""
        field = match[0].field
        if field.type != "text" or field.distinct <= len(field.values):
            return None
        return [*match[:-1], Item("VALUE", value=(match[-1].value,), field=field)]

    def named_before(match: Run) -> list[Item] | None:
        sign = match.first("COMPARE")
        if match[0].field != match[-1].field or (sign and sign.value not in ("==", "!=")):
            return None
        denial = [Item("NOT", "not")] if sign and sign.value == "!=" else match.all("NOT")
        return [*denial, replace(match[-1], lead=(), text=match[0].text, cost=0)]

    def named_after(match: Run) -> Item | None:
        same = match[0].field == match[1].field and set(match[1].lead) <= {"the", "a", "as"}
        return match[0] if same else None

    def listed(match: Run) -> list[Item]:
        values = match.all("VALUE")
        same = next((n for n, item in enumerate(values) if item.field != values[0].field), None)
        end = match.index(values[(same or len(values)) - 1]) + 1 if same else len(match)
        head = Run(match[:end])
        made = among(values[0].field, [v for item in head.all("VALUE") for v in item.value], head)
        return [replace(made, text=values[0].text), *match[end:]]

    run.rewrite("COLUMN NOT? COMPARE? QUOTE", quoted)
    run.rewrite("COLUMN NOT? COMPARE? VALUE", named_before)
    run.rewrite("VALUE COLUMN", named_after)
    for item in run.all("VALUE"):
        if item.cost > SYNONYM or item.text in ("yes", "no", "true", "false"):
            raise Unreadable  # it is a value only after the name of its column
    while run.rewrite("VALUE (ROWS? (AND|OR|VERSUS)+ ROWS? VALUE)*", listed):
        pass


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
    counts = column.field.minimum == 0 and column.field.tally
    if denied:
        zero = counts or (column.field.minimum == 0 and not column.field.gaps)
        return condition(column.field, "==", 0) if zero else condition(column.field, "missing")
    having = column.after("with have has had any included") and not column.after("the")
    some = counts or (column.field.minimum == 0 and column.field.measure and column.after("a an"))
    if some and having and GRAMMAR.union(("who", "included")).issuperset(column.lead):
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


def _read_contrasts(run: Run) -> None:
    """Read "do men pay more than women" as a comparison of two levels of one column."""

    def contrast(match: Run) -> list[Item] | None:
        first, last = match[0], match[-1]
        tests = (first.value, last.value)
        if first.field != last.field or any(t.test != "==" or t.negated for t in tests):
            return None
        both = among(first.field, [test.value for test in tests], Run([Item("VERSUS")]))
        return [both, *match.all("COLUMN", "STAT", "MODIFIER", "TERM", "ROWS")]

    between = "(COLUMN|STAT|MODIFIER|TERM|ROWS|COMPARATIVE)*"
    run.rewrite(f"CONDITION {between} (VERSUS|COMPARE) ROWS? CONDITION", contrast)
    if run.all("COMPARATIVE"):  # "are there more men or women"
        run.rewrite("CONDITION", lambda m: replace(m[0], kind="LEVELS") if _is_pair(m[0]) else None)
        run.rewrite("COMPARATIVE", lambda match: _comparative(match[0], run))


def _comparative(word: Item, run: Run) -> list[Item] | None:
    if run.all("LEVELS"):
        return [replace(word, kind="COMBINE", value="-")] if word.after("much many") else []
    if run.all("WHO"):  # "which sex has the higher mean"
        return [replace(word, kind="EXTREME", value=word.value, text=_MOST.get(word.text, ""))]
    return None


def _is_pair(item: Item) -> bool:
    return item.value.test == "in" and len(item.value.value) == 2 and not item.value.negated


def _qualifies(noun: Item, column: Item) -> bool:
    """Say whether this is "customer type", and not two things."""
    return not column.lead and not noun.text.endswith("s")


def _refuse_mean_of_sums(run: Run) -> None:
    """Refuse "average monthly sales", which may be one mean of each month's total."""
    if any(item.value == "mean" for item in run) and any(item.field.additive for item in run):
        raise Unreadable


def _read_groups(run: Run) -> None:
    def group(match: Run) -> list[Item]:
        word = match[0].text
        columns = match.all("COLUMN")
        last = columns[-1].field
        if word == "per" and len(columns) == 1 and last.unique and last.identifier:
            return []
        if word == "per" and LEXICON.get((columns[0].text,), ("",))[0] == "PERIOD":
            _refuse_mean_of_sums(run)
        # In "by region, sales", the last column is what is measured.
        loose = len(columns) > 1 and last.numeric and not last.categorical
        groups = [
            replace(item, kind="GROUP", text=word) for item in columns[: -1 if loose else None]
        ]
        return [*groups, *columns[len(groups) :]]

    def of_rows(match: Run) -> list[Item] | None:
        word, what = match[0], match[-1]
        acted = word.text == "by" and word.lead[-1:] and word.lead[-1] in FILLER  # "paid by guests"
        if not GRAMMAR.issuperset(what.lead):
            return None
        whole = (
            what.kind != "ROWS"
            or what.lead
            or (what.value and word.text.startswith(("per", "across")))
        )
        return [what] if whole or acted else None

    def adverb(match: Run) -> Item:
        _refuse_mean_of_sums(run)
        return replace(match[0], kind="GROUP")

    run.rewrite("BY+ DISTINCT?", lambda match: match[0])
    run.rewrite("BY ROWS COLUMN", lambda m: m[::2] if _qualifies(m[1], m[2]) else None)
    run.rewrite("BY COLUMN (AND+ BY? COLUMN)*", group)
    run.rewrite("BY (ROWS|CONDITION|LEVELS)", of_rows)
    run.rewrite("ADVERB", adverb)

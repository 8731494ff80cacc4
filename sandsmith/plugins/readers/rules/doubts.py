"""Reasons to keep quiet about a reading, although it accounts for every word."""

import re
from collections import Counter

from sandsmith.core.profile import ColumnProfile, TableProfile
from sandsmith.core.reading import Derived, Filter, Reading
from sandsmith.core.recipe import Recipe
from sandsmith.plugins.readers.rules.items import Run
from sandsmith.plugins.readers.rules.names import Names
from sandsmith.plugins.readers.rules.tokens import words

_YES_OR_NO = re.compile(
    r"""(?:^|[,.:;?!]) \W*
    (?:is|are|was|were|am|do(?!\ an?\b)|does|did|has|have|had|may|(?:can|could|would)(?!\ you\b))
    (?:n['’]?t)? \b
    | \b(?:whether|if)\b""",
    re.VERBOSE | re.IGNORECASE,
)
# A test says whether there is an effect. It does not say which way it goes, or how large it is.
_DIRECTION_OR_SIZE = re.compile(
    r"\b(higher|lower|more|less|most|increase|decrease|strong|strongly|closely)\b", re.IGNORECASE
)
_PART_SEPARATORS = re.compile(r"[(\[,/;&]| and ")
_TOTALS = {"total", "totals", "grandtotal", "subtotal"}


def is_doubtful(reading: Reading, recipe: Recipe, question: str, said: Run, names: Names) -> bool:
    """Say whether a reading's result may be wrong, or not what the question is after."""
    return (
        (bool(_YES_OR_NO.search(question)) and not _gives_verdict(reading, recipe, question))
        or _uses_unclean_column(reading, names.table)
        or _splits_a_category(reading, names.table)
        or _merges_namesakes(reading, names)
        or _adds_up_years(reading, names)
        or _has_row_of_totals(names.table)
        or _may_count_something_else(reading, said, names)
        or _has_unclear_average(reading)
    )


def _gives_verdict(reading: Reading, recipe: Recipe, question: str) -> bool:
    """Say whether this is a statistical test, and its verdict is the yes or no that is wanted."""
    is_test = any(setting.name == "alpha" for setting in recipe.settings)
    # In "is the correlation of age and fee above 0.5", the number is not a filter.
    compares = any(test.test not in ("==", "in") for test in reading.filters)
    return is_test and not compares and not _DIRECTION_OR_SIZE.search(question)


def _uses_unclean_column(reading: Reading, table: TableProfile) -> bool:
    used = [table.column(name) for name in reading.column_names()]
    if [] in reading.columns.values() and reading.operation != "rows":
        used = table.columns
    return any(column.holds_lists or column.problem for column in used)


def _splits_a_category(reading: Reading, table: TableProfile) -> bool:
    """Say whether one thing may be written in two ways, in a column that is tested or grouped."""
    counted = [m.column for m in reading.metrics if m.function in ("distinct", "mode")]
    grouped = [*reading.group_by, *counted]
    if reading.operation != "rows":
        grouped += reading.role_terms()
    for column in table.columns:
        if column.type != "text":
            continue
        tests = [test for test in (*reading.filters, *reading.cases) if test.column == column.name]
        if any(_misses_spellings(test, column) for test in tests):
            return True
        if column.name in grouped and (_has_respelt_values(column) or _has_compounds(column)):
            return True
        # A full table of groups shows a stray code. A count of them or a winner hides it.
        hidden = column.name in counted or (column.name in reading.group_by and reading.limit)
        if hidden and _mixes_names_and_codes(column):
            return True
    return False


def _misses_spellings(test: Filter, column: ColumnProfile) -> bool:
    """Say whether a test for "Hard" may leave out "hard", "Hard (indoor)" or "HD"."""
    if test.test not in ("==", "in") or test.other:
        return False
    if column.distinct > len(column.values) or _mixes_names_and_codes(column):
        return True
    sought = test.value if test.test == "in" else [test.value]
    spellings = {_letters(value) for value in sought}
    if len(spellings) < len(sought):
        return True
    others = [str(value) for value in column.values if value not in sought]
    parts = (part for other in others for part in (other, *_PART_SEPARATORS.split(other)))
    return any(_letters(part) in spellings for part in parts)


def _has_respelt_values(column: ColumnProfile) -> bool:
    spellings = Counter(_letters(str(value)) for value in column.values)
    return any(count > 1 for count in spellings.values())


def _has_compounds(column: ColumnProfile) -> bool:
    """Say whether many values hold another, as "Ann, Bob" and "Ann (twice)" hold "Ann"."""
    texts = {str(value) for value in column.values}
    compounds = 0
    for text in texts:
        parts = {part.strip() for part in _PART_SEPARATORS.split(text)} - {text}
        compounds += not parts.isdisjoint(texts)
    return compounds > len(texts) / 10


def _mixes_names_and_codes(column: ColumnProfile) -> bool:
    texts = [str(value) for value in column.values]
    has_code = any(re.fullmatch(r"([A-Z]\.?){1,3}", text) for text in texts)
    return has_code and any(len(text) > 3 and not text.isupper() for text in texts)


def _letters(text: str) -> str:
    """Return a value without its case, accents and punctuation. "A+" and "A-" stay apart."""
    kept = "".join(character for character in "".join(words(text)) if character.isalnum())
    return kept + text[-1] if text.endswith(("+", "-", "#")) else kept


def _merges_namesakes(reading: Reading, names: Names) -> bool:
    """Say whether this uses `customer_name`, where `customer_id` tells more customers apart."""
    if reading.operation == "rows":
        return False
    keys = {field.words[:-1]: field.distinct for field in names.fields if field.identifier}
    for field in names.fields:
        noun = field.words[:-1] if field.words[-1:] == ("name",) else field.words
        used = field.term in reading.column_names()
        if used and keys.get(noun, field.distinct) != field.distinct:
            return True
    return False


def _adds_up_years(reading: Reading, names: Names) -> bool:
    """Say whether this sums a level, such as a population, that each year states anew."""
    summed = [metric.column for metric in reading.metrics if metric.function == "sum"]
    levels = [field for field in names.fields if field.term in summed and not field.additive]
    for year in names.named("year"):
        yearly = any(year.distinct * f.distinct == names.table.rows for f in names.fields)
        if levels and yearly and year.term not in reading.column_names():
            return True
    return False


def _has_row_of_totals(table: TableProfile) -> bool:
    texts = (str(value) for column in table.columns for value in column.values)
    return any(re.sub(r"\W", "", text.lower()) in _TOTALS for text in texts)


def _may_count_something_else(reading: Reading, said: Run, names: Names) -> bool:
    """Say whether rows are counted where the question may be about larger or smaller things."""
    counts_rows = any(m.column is None for m in reading.metrics) or (
        reading.operation == "share" and not reading.columns
    )
    nouns = said.all("ROWS")
    if any(noun.value == "thing" for noun in nouns):
        # "Cars with 8 cylinders" shows that cars are what the table measures. "Cars" does not.
        used = [names.table.column(name) for name in reading.column_names()]
        return not any(column.type in ("integer", "number") for column in used)
    if nouns or not counts_rows:
        return False
    if reading.group_by and not (reading.filters or reading.cases):
        return names.rows_are_groups
    return not names.rows_are_individuals


def _has_unclear_average(reading: Reading) -> bool:
    """Say whether "above the average" may mean that of the rows in question, and not of all."""
    tests = (*reading.filters, *reading.cases)
    against_average = any(
        isinstance(test.other, Derived) and test.other.function.startswith("overall")
        for test in tests
    )
    return against_average and (len(tests) > 1 or bool(reading.group_by))

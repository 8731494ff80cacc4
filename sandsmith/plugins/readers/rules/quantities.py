"""Gives numbers their first meanings: percentiles, units and ranges."""

from dataclasses import replace

from sandsmith.plugins.readers.rules.items import Field, Item, Run, Unreadable

_QUARTILES = {1: 25, 2: 50, 3: 75}
_CURRENCIES = ("usd", "eur")


def read_quantities(run: Run) -> None:
    run.rewrite("((NUMBER|ORDINAL) SHARE? AND*)* PERCENTILE", _percentiles)
    run.rewrite("NUMBER (SHARE|UNIT|PERIOD)", _with_unit)
    run.rewrite("UNIT NUMBER", lambda m: _with_unit(m) if m[0].value in _CURRENCIES else None)
    run.rewrite("(?<!PLUS)(?<!TIMES) (NUMBER|WHEN) PLUS (NUMBER|WHEN|COLUMN)?", _dash_or_plus)
    run.rewrite("(?<!NUMBER) COLUMN OPEN? UNIT CLOSE?", _stated_unit)


def take_decimals(run: Run) -> int | None:
    """Take "rounded to 2 decimals" out of a question, and return the 2."""
    found: list[int] = []

    def take(match: Run) -> list[Item] | None:
        places = match.one("NUMBER").value
        if found or not isinstance(places, int) or not 0 <= places <= 15:
            return None
        found.append(places)
        return []

    run.rewrite("AND? ROUND? TO NUMBER DECIMALS", take)
    return found[0] if found else None


def in_units_of(field: Field, number: Item) -> int | float:
    """Return a number as a column holds it. A unit that is not the column's is refused."""
    value: int | float = number.value
    if number.unit == "%":
        if not isinstance(field.maximum, int | float) or field.maximum > 100:
            raise Unreadable
        return value / 100 if field.maximum <= 1 else value
    if number.unit and not _is_unit_of(field, number.unit):
        raise Unreadable
    return value


def _is_unit_of(field: Field, unit: str) -> bool:
    if field.unit:
        return unit == field.unit
    return unit in _CURRENCIES or (unit == "year" and field.words == ("age",))


def _percentiles(run: Run) -> list[Item] | None:
    word, numbers = run[-1], [item.value for item in run.all("NUMBER", "ORDINAL")]
    if word.value == "quartile":
        percents = [_QUARTILES.get(n, -1) for n in numbers or _QUARTILES]
    elif word.value is not None:
        return [*run[:-1], Item("STAT", word.text, ("percentile", word.value), lead=word.lead)]
    else:
        fractions = word.text.startswith("quantile") and all(n <= 1 for n in numbers)
        percents = [round(n * 100, 9) if fractions else n for n in numbers]
    if not percents or not all(0 <= percent <= 100 for percent in percents):
        return None
    stats = [Item("STAT", word.text, ("percentile", percent)) for percent in percents]
    joined = stats[:1]
    for stat in stats[1:]:
        joined += [Item("AND"), stat]
    return joined


def _with_unit(run: Run) -> Item | None:
    number, unit = run.one("NUMBER"), run.one("SHARE", "UNIT", "PERIOD")
    if run[1].lead or (unit.kind == "SHARE" and unit.text not in ("%", "percent")):
        return None
    if unit.kind == "PERIOD" and unit.text.endswith("ly"):
        return None
    return replace(number, unit="%" if unit.kind == "SHARE" else unit.value)


def _dash_or_plus(run: Run) -> list[Item] | None:
    """Read "20-30" and "65+"."""
    sign, following = run[1], run[2:]
    if sign.text == "-" and following and following[0].kind != "COLUMN":
        return [run[0], replace(sign, kind="TO"), *following]
    if sign.text == "+" and all(item.lead or item.field.tally for item in following):
        return [run[0], replace(sign, kind="ONWARD", value=">="), *following]
    return None


def _stated_unit(run: Run) -> Item | None:
    fits = _is_unit_of(run[0].field, run.one("UNIT").value)
    return run[0] if fits and len(run.all("OPEN")) == len(run.all("CLOSE")) else None

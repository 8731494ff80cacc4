"""Decides whether two programs gave the same answer, though in different shapes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sandsmith.core.figures import close, is_number, leaves

_MOST_FIGURES = 5000
# Words in a key that say which statistic its figure is.
_STATISTICS = {
    word: words.split()[0]
    for words in (
        *("p pvalue pval", "slope", "intercept", "correlation corr", "percent percentage pct"),
        *("mean average avg", "median", "min minimum", "max maximum", "std sd", "var variance"),
    )
    for word in words.split()
}


@dataclass(frozen=True)
class Figure:
    """A number, with the keys above it and the texts beside it."""

    value: int | float
    labels: frozenset[str]
    key: str = ""

    def statistics(self) -> set[str]:
        words = re.findall(r"[a-z]+", self.key.casefold())
        return {_STATISTICS[word] for word in words if word in _STATISTICS}


def agrees_with_recipe(
    result: dict[str, Any], reference: dict[str, Any], groups: int, measures: bool, ranked: bool
) -> bool:
    """Say whether a result is what a recipe gave.

    Args:
        groups: How many grouping columns lead each of the reference's records.
        measures: The recipe gave just what was asked for, so the result needs all of it.
            Otherwise it gave more, and the result must be part of it.
        ranked: The question asks for the top groups, so their names alone answer it.
    """
    records = reference.get("groups", [reference]) if groups else [reference]
    named = [{_text(label) for label in list(record.values())[:groups]} for record in records]
    names = set().union(*named)
    found = _figures(result)
    said = _texts(result)
    if groups and {_text(leaf) for leaf in leaves(result)} == names and len(records) <= 10:
        return ranked  # the question was "which"
    if _mislabelled(found, _figures(reference)) or _concludes_otherwise(result, reference):
        return False
    if ranked and groups and _names_another(result, names):
        return False
    if measures and "difference" in reference and len(found) == 1:
        return close(abs(found[0].value), reference["difference"])
    for labels, record in zip(named, records, strict=True):
        own = [f.value for f in found if f.labels & names <= labels]
        figures = dict(list(record.items())[groups:])
        if not labels <= said or not _covered(own, figures, said, measures):
            return False
    if measures:  # no group that was not asked for
        return not groups or len(found) < 2 * len(records) * len(records[0])
    known = [leaf for leaf in leaves(reference) if is_number(leaf)]
    if {"cohens_d", "rank_biserial"} & _texts(reference):  # either group may come first
        known += [-n for n in known]
    return all(any(close(figure.value, n) for n in known) for figure in found)


def _mislabelled(found: list[Figure], known: list[Figure]) -> bool:
    """Say whether a figure is named as one statistic, and has the value of another."""
    kinds = [(figure.value, figure.statistics()) for figure in known]
    computed = set().union(*(named for _, named in kinds))
    for figure in found:
        if len(claimed := figure.statistics()) == 1 and claimed <= computed:
            equal = [named for value, named in kinds if close(abs(value), abs(figure.value))]
            if equal and not any(claimed <= named for named in equal):
                return True
    return False


def _concludes_otherwise(result: dict[str, Any], reference: dict[str, Any]) -> bool:
    verdicts = (result.get(key) for key in ("significant", "is_significant"))
    return any(isinstance(v, bool) and v != reference.get("significant", v) for v in verdicts)


def _names_another(result: dict[str, Any], winners: set[str]) -> bool:
    """Say whether a result lists the groups, and picks none of the winners from them."""
    listed = _texts([item for item in result.values() if isinstance(item, dict | list)])
    picked = {_text(item) for item in result.values() if isinstance(item, str)} & listed
    return bool(picked) and not picked & winners


def _covered(
    own: list[int | float], record: dict[str, Any], said: set[str], measures: bool
) -> bool:
    def given(wanted: Any) -> bool:
        return any(close(n, wanted) for n in own) if is_number(wanted) else _text(wanted) in said

    if measures:
        if "percent" in record:
            return given(record["percent"]) or given(record["fraction"])
        return all(given(wanted) for wanted in record.values() if wanted is not None)
    if "rows" in record and isinstance(record["rows"], list):
        return all(any(map(given, row.values())) for row in record["rows"]) or (
            "count" in record and own == [record["count"]]
        )
    # A recipe's first figure is its main one. Counts and settings alone confirm nothing.
    figures = [leaf for leaf in leaves(record) if is_number(leaf)]
    telling = figures[:1] + [n for n in figures if not float(n * 100).is_integer()]
    own = [*own, *(-n for n in own)] if "t_statistic" in record else own
    return any(map(given, telling))


def agree(first: dict[str, Any], second: dict[str, Any], keys: list[str]) -> bool:
    """Say whether one result holds all of the other. Keys that the question named must match."""
    if keys:
        return all(agree({"": first.get(key)}, {"": second.get(key)}, []) for key in keys)
    if any(_differ(first[key], second[key]) for key in first.keys() & second.keys()):
        return False
    shared = _texts(first) & _texts(second)
    figures = sorted(map(_figures, (first, second)), key=len)
    plain = [{_text(v) for v in leaves(r) if isinstance(v, str | bool)} for r in (first, second)]
    if not (plain[0] <= _texts(second) or plain[1] <= _texts(first)):
        return False
    if not figures[0]:
        return any(texts and texts <= shared for texts in plain) and len(figures[1]) <= 1
    if len(figures[1]) > max(len(figures[0]) * 3, 3):
        return False  # one number among many agrees by chance
    left = list(figures[1])
    for figure in figures[0]:
        match = next((other for other in left if _match(figure, other, shared)), None)
        if match is None:
            return False
        left.remove(match)
    return True


def _differ(first: Any, second: Any) -> bool:
    if is_number(first) and is_number(second):
        return not close(first, second)
    return type(first) is type(second) in (str, bool) and _text(first) != _text(second)


def _match(first: Figure, second: Figure, shared: set[str]) -> bool:
    labels = sorted((first.labels & shared, second.labels & shared), key=len)
    return labels[0] <= labels[1] and close(first.value, second.value)


def _text(value: Any) -> str:
    return str(value).casefold().removesuffix(".0")


def _texts(value: Any) -> set[str]:
    """Return every key and value as text."""
    if isinstance(value, dict):
        return {p for key in value for p in _parts(key)}.union(*map(_texts, value.values()))
    return set().union(*map(_texts, value)) if isinstance(value, list) else {_text(value)}


def _parts(key: str) -> set[str]:
    return {_text(key), *map(_text, key.split(", "))}


def _figures(result: Any) -> list[Figure]:
    def walk(value: Any, labels: frozenset[str], name: str) -> Iterator[Figure]:
        if is_number(value):
            yield Figure(value, labels, name)
        elif isinstance(value, dict):
            beside = labels | {_text(item) for item in value.values() if isinstance(item, str)}
            for key, item in value.items():
                yield from walk(item, beside | _parts(key), key)
        elif isinstance(value, list):
            for item in value:
                yield from walk(item, labels, name)

    return list(walk(result, frozenset(), ""))[:_MOST_FIGURES]

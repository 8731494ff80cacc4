"""Assembles the questions that name a method, by filling the roles that its recipe declares."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations
from typing import Any

from sandsmith.core.reading import Reading, Term
from sandsmith.core.recipe import Recipe, Role
from sandsmith.plugins.readers.rules.everyday import everyday_reading, finish
from sandsmith.plugins.readers.rules.items import Item, Run, Unreadable
from sandsmith.plugins.readers.rules.names import Names
from sandsmith.plugins.readers.rules.tagging import fold, vocabulary

_OWN_KINDS = ("COLUMN", "GROUP", "CONDITION", "LEVELS", "NUMBER", "VALUE", "FLAG")
_CONNECTIVES = ("AND", "BETWEEN", "VERSUS", "TO", "LIST", "WHO", "ROWS", "COLUMNS")
# The column after one of these is the outcome, wherever it stands.
_ACTING = "predict predicts predicting explain explains affect affects influence influences"
_CAUSES = "effect impact influence"
_MOST_COLUMNS = 7


def asked_for(run: Run, recipes: Mapping[str, Recipe]) -> list[str]:
    """Return the recipes that a question names, or failing that the ones that it hints at."""
    said = {item.text for item in run if item.kind not in _OWN_KINDS}
    for kind in ("phrases", "hints"):
        found = [n for n, r in recipes.items() if said & set(map(fold, getattr(r, kind)))]
        if found:
            return found
    return []


def take_settings(run: Run, recipe: Recipe) -> dict[str, Any]:
    """Take a recipe's settings and own words out of a question, before numbers become filters."""
    settings: dict[str, Any] = {}
    for setting in recipe.settings:
        choices = {fold(phrase): value for phrase, value in setting.choices.items()}
        chosen = {choices[i.text] for i in run if i.text in choices and i.kind not in _OWN_KINDS}
        near = set(map(fold, setting.near))

        def number(match: Run, name: str = setting.name, near: set[str] = near) -> Any:
            word, value = match[0 if match[-1].kind == "NUMBER" else -1], match.one("NUMBER")
            below = not value.lead and any(i.value in ("<", "<=") for i in match.all("COMPARE"))
            if below or word.text not in near or word.kind in _OWN_KINDS or name in settings:
                return None
            settings[name] = value.value / 100 if value.unit == "%" else value.value
            return word

        if near:
            run.rewrite("COMPARE? NUMBER TIMES? <[^>]+>", number)
            run.rewrite("<[^>]+> (COMPARE|VERSUS)? NUMBER", number)
        if len(chosen) > 1:
            raise Unreadable
        if chosen:
            settings[setting.name] = chosen.pop()
    known = vocabulary(recipe)
    run.skip(
        lambda item: item.text in known and item.kind not in (*_OWN_KINDS, "BY", "NOT", "VERSUS")
    )
    return settings


def named_readings(
    run: Run, name: str, recipe: Recipe, settings: dict[str, Any], names: Names
) -> Iterator[tuple[float, Reading]]:
    """Yield each way of giving the columns to the recipe, with how far-fetched it is."""
    if any(setting.name == "metrics" for setting in recipe.settings):
        yield 0, _charted(run, name, settings, names)
        return
    _refuse_requests_for_rows(run, name)
    acting = _outcome_first(run)
    run.skip(lambda item: item.kind in _CONNECTIVES and item.kind != "AND")
    if settings and run and (run[-1].kind, run[-1].text) == ("BY", "by"):
        run.pop()  # "by the IQR rule", whose words are now a setting
    offered = _distinct(run.all("COLUMN", "GROUP", "LEVELS"))
    offered.sort(key=lambda item: item not in acting)
    for distance, taken in _assignments(recipe.roles, offered):
        used = [item.field for items in taken.values() for item in items]
        rest = Run(
            replace(item, kind="CONDITION")
            if item.field in used and item.kind == "LEVELS"
            else item
            for item in run
            if item.field not in used or item.kind not in ("COLUMN", "GROUP")
        )
        columns: dict[str, Term | list[Term]] = {}
        for role in recipe.roles:
            terms = [item.field.term for item in taken.get(role.name, [])]
            if role.many or terms:
                columns[role.name] = terms if role.many else terms[0]
        if not _is_complete(name, columns, rest):
            continue
        own = dict(settings)
        levels = [item.value.value for item in run.all("LEVELS") if item.field in used]
        if levels and any(setting.name == "levels" for setting in recipe.settings):
            own["levels"] = levels[0]
        try:
            yield distance, finish(rest, {"operation": name, "columns": columns, "settings": own})
        except Unreadable:
            continue


def _is_complete(name: str, columns: dict[str, Term | list[Term]], rest: Run) -> bool:
    """Say that "correlation of age and fee over 50" has not lost its second column to a filter."""
    listed = columns.get("columns")
    few = isinstance(listed, list) and len(listed) < 2
    return not (name == "correlations" and few and rest.all("CONDITION", "LEVELS"))


def _refuse_requests_for_rows(run: Run, name: str) -> None:
    """Refuse "which visits are outliers" and "list the duplicates": the result names no rows."""
    asks_which = run.all("WHO") and not (run.all("COLUMNS") or name == "correlations")
    if asks_which or run.matches("LIST ROWS"):
        raise Unreadable
    # The recipe counts repeats, which is fewer than the "visits that have a duplicate fee".
    if name == "duplicates" and (run.all("LIST") or (run.all("ROWS") and run.all("COLUMN"))):
        raise Unreadable


def _charted(run: Run, name: str, settings: dict[str, Any], names: Names) -> Reading:
    """A recipe with a `metrics` setting presents what an everyday question computes."""
    run.rewrite("(VERSUS|BETWEEN) COLUMN", lambda match: replace(match[1], kind="GROUP"))
    inner = everyday_reading(run, names)
    if (
        inner.operation != "aggregate"
        or not 0 < len(inner.group_by) < 3
        or inner.settings.keys() - {"together"}
    ):
        raise Unreadable
    return inner.model_copy(update={"operation": name, "settings": settings})


def _outcome_first(run: Run) -> list[Item]:
    columns = run.all("COLUMN")
    if columns and columns[0].after(_CAUSES):
        return [item for item in columns[1:] if item.after("on")]
    return [item for item in columns if item.after(_ACTING) and not item.after("by")]


def _distinct(items: list[Item]) -> list[Item]:
    """Keep one mention of each column, preferring the one that names its levels."""
    kept = {item.field: item for item in items}
    return [next((i for i in items if i.field == f and i.kind == "LEVELS"), kept[f]) for f in kept]


def _misfit(role: Role, item: Item) -> float | None:
    """Return how oddly a column sits in a role, or None if it cannot."""
    field = item.field
    levels = len(item.value.value) if item.kind == "LEVELS" else field.distinct
    grouped = item.kind != "COLUMN"
    if role.kind == "any":
        return 3 if grouped else 0
    if role.kind == "number":
        if not field.measure or item.kind == "LEVELS":
            return None
        return 3 * grouped + 1.5 * (field.distinct <= 10)
    if role.kind == "pair":
        return 0 if levels == 2 and not field.unique else None
    return (0.25 if levels == 2 else 0) if field.categorical and not field.unique else None


def _assignments(
    roles: tuple[Role, ...], offered: list[Item]
) -> Iterator[tuple[float, dict[str, list[Item]]]]:
    """Yield the ways to fill roles. Those that keep the question's own order cost least."""
    single = [role for role in roles if not role.many]
    many = next((role for role in roles if role.many), None)
    if single and len(offered) > _MOST_COLUMNS:
        orders: Any = [tuple(offered[: len(single)])]
    else:
        needed = sum(not role.optional for role in single)
        orders = (o for n in range(needed, len(single) + 1) for o in permutations(offered, n))
    for order in orders:
        taken = {role.name: [item] for role, item in zip(single, order, strict=False)}
        rest = [item for item in offered if item not in order]
        if many:
            plain = [item for item in rest if item.kind == "COLUMN"]
            taken[many.name] = plain if plain or many.optional else rest
            if not taken[many.name] and not many.optional:
                continue
        by_name = {role.name: role for role in roles}
        costs = [_misfit(by_name[name], item) for name, items in taken.items() for item in items]
        if None not in costs:
            places = [offered.index(item) for items in taken.values() for item in items]
            unused = len(offered) - len(places)
            disorder = sum(a > b for n, a in enumerate(places) for b in places[n:])
            yield sum(filter(None, costs)) + 0.1 * disorder + 0.5 * unused + 0.3 * bool(many), taken

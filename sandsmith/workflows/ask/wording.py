"""Finds what a question names, for code that a model writes and no recipe vouches for."""

import re
from collections.abc import Sequence

from sandsmith.questions.items import Item
from sandsmith.questions.lexicon import ORDER_WORDS
from sandsmith.questions.names import INFLECTED
from sandsmith.questions.tagging import Phrase
from sandsmith.workflows.ask.job import Wording

_NAME = r"""["'`]?([A-Za-z_][\w.-]*\w|[A-Za-z])["'`]?"""
_KEY_LIST = re.compile(
    rf"\bkeys?(?: named| called| are| is)?:? ((?:{_NAME}(?: \([^)]*\))?(?:,? and |, ))*{_NAME})"
)
_KEY_MARKS = re.compile(r"""@(\w+)\[|[{,]\s*["'](\w+)["']\s*:""")


def wording_of(question: str, phrases: Sequence[Phrase]) -> Wording:
    found = Wording(keys=wanted_keys(question))
    items = [phrase.likeliest for phrase in phrases]
    for before, phrase, after in zip([_EDGE, *items], phrases, [*items[1:], _EDGE], strict=False):
        item = phrase.likeliest
        certain = len({sense[-1].field for sense in phrase.senses}) == 1
        certain &= not any(item.text in key.lower().replace("_", " ") for key in found.keys)
        named = item.kind in ("COLUMN", "VALUE", "FLAG")
        if named and certain:
            found.columns.append(str(item.field.term))
        if item.kind == "COLUMN" and item.cost <= INFLECTED:
            found.template.append(
                f"<column of {'numbers' if item.field.numeric else item.field.type}>"
            )
            found.slots.append(item.field.term)
        elif item.kind == "VALUE" and len(item.value) == 1:
            found.template.append(f"<value of {item.field.term}>")
            found.slots.append(item.value[0])
            found.values += [v for v in item.value if certain and isinstance(v, str)]
        elif item.kind == "NUMBER":
            found.template.append(f"<{type(item.value).__name__}>")
            found.slots.append(item.value)
            tested = before.kind in ("COMPARE", "BETWEEN") and item.value not in (0, 1)
            found.values += [item.value] * (tested and after.kind in ("FILLER", "AND", "EDGE"))
        else:
            exact = item.kind in ("QUOTE", "VALUE")
            found.template.append(f"{phrase.written if exact else item.text}{item.field.term}")
        ordering = item.kind in ("UNKNOWN", "ORDINAL", "LIMIT") and ORDER_WORDS & {
            *item.text.split()
        }
        if ordering and not (
            item.kind == "ORDINAL" and after.kind == "COLUMN" and after.field.categorical
        ):
            found.order_matters = True
    found.columns = list(dict.fromkeys(found.columns))
    return found


def wanted_keys(question: str) -> list[str]:
    """Return the keys that a question asks for: "with the keys a and b", `{"a": …}` or `@a[…]`."""
    keys = [first or second for first, second in _KEY_MARKS.findall(question)]
    for listed in _KEY_LIST.finditer(question):
        names = [n for n in re.findall(_NAME, re.sub(r"\([^)]*\)", "", listed[1])) if n != "and"]
        if listed[0].startswith("keys") or re.search("[_\"'`:]", listed[0]):
            keys += names
    return list(dict.fromkeys(keys))


_EDGE = Item("EDGE")

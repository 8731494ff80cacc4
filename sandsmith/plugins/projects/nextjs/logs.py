"""Reads the logs of ESLint, tsc, pnpm and Next.js."""

import re
from typing import NamedTuple

_LINT = re.compile(r" +(\d{1,6}):(\d{1,6}) +error +(\S.*)")
_TYPE = re.compile(r"(\S.*?)\((\d{1,6}),(\d{1,6})\): error (TS\d+): (.*)")
_PLACE = re.compile(r"\./(\S.*?)(?::(\d{1,6}):(\d{1,6}))?")
_OTHER = re.compile(r"[\s\u2a2f]*(\w*Error\b|\[?ERR_PNPM_|Failed to load)")
_LONGEST_LINE = 2000


class Problem(NamedTuple):
    """One error in one file. `detail` is the indented text that tsc puts below its message."""

    path: str
    line: int
    column: int
    rule: str
    message: str
    detail: str = ""


def problems(log: str) -> list[Problem]:
    found: list[Problem] = []
    lines, heading = [line[:_LONGEST_LINE].rstrip() for line in log.split("\n")], ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if lint := _LINT.fullmatch(line):
            message, _, rule = lint[3].rpartition("  ")
            message, rule = (message.strip(), rule) if message else (rule, "")
            found.append(Problem(heading, int(lint[1]), int(lint[2]), rule, message))
        elif typed := _TYPE.fullmatch(line):
            found.append(Problem(typed[1], int(typed[2]), int(typed[3]), typed[4], typed[5]))
        elif (place := _PLACE.fullmatch(line)) and following and not following.startswith("./"):
            position = (int(place[2] or 1), int(place[3] or 1))
            found.append(Problem(place[1], *position, "next", following))
        elif line.startswith("  ") and found and found[-1].rule.startswith("TS"):
            found[-1] = found[-1]._replace(detail=line.strip())
        elif line and not line.startswith(" "):
            heading = line
    return list(dict.fromkeys(found))


def errors(log: str) -> list[str]:
    placed = [f"{each.path}:{each.line}: {each.message}" for each in problems(log)]
    return placed or list(dict.fromkeys(line for line in log.split("\n") if _OTHER.match(line)))

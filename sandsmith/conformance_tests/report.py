"""The results of a suite, as JSON and as JUnit XML."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from sandsmith.conformance_tests.checks import VERDICTS, CheckResult, Verdict
from sandsmith.core.sandbox import Ability, Capability

FORMAT = 1
LABELS: dict[Verdict, str] = {
    "passed": "passed",
    "failed": "FAILED",
    "unsupported": "unsupported",
    "unverified": "not verified",
}

_WORST_FIRST: tuple[Verdict, ...] = ("failed", "unverified", "unsupported", "passed")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Report:
    """How each check ended for one plugin."""

    kind: str
    name: str
    outcomes: Sequence[CheckResult]
    declared: frozenset[Capability] = frozenset()
    stand_in: bool = False
    lacks: frozenset[Ability] = frozenset()

    def counts(self) -> dict[Verdict, int]:
        return {v: sum(outcome.verdict == v for outcome in self.outcomes) for v in VERDICTS}

    def capabilities(self) -> dict[str, Verdict]:
        """Give each capability the worst verdict among its checks that were run."""
        found: dict[str, Verdict] = {}
        for capability in Capability:
            verdicts = [o.verdict for o in self.outcomes if o.check.capability == capability]
            if verdicts:
                found[capability.value] = min(verdicts, key=_WORST_FIRST.index)
        return found

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "kind": self.kind,
            "name": self.name,
            "stand_in": self.stand_in,
            **{str(verdict): count for verdict, count in self.counts().items()},
            "declared": sorted(capability.value for capability in self.declared),
            "lacks": sorted(ability.value for ability in self.lacks),
            "capabilities": self.capabilities(),
            "checks": [
                {
                    "name": outcome.check.name,
                    "status": outcome.verdict,
                    "promise": outcome.check.promise,
                    "detail": outcome.detail,
                    "seconds": round(outcome.seconds, 3),
                }
                for outcome in self.outcomes
            ],
        }

    def as_junit(self) -> bytes:
        """Unsupported and not verified are both `skipped` in JUnit; the message says which."""
        counts, title = self.counts(), _xml(f"sandsmith.{self.kind}.{self.name}")
        root = ElementTree.Element("testsuites")
        suite = ElementTree.SubElement(
            root,
            "testsuite",
            name=title,
            tests=str(len(self.outcomes)),
            failures=str(counts["failed"]),
            errors="0",
            skipped=str(counts["unsupported"] + counts["unverified"]),
            time=f"{sum(outcome.seconds for outcome in self.outcomes):.3f}",
        )
        for outcome in self.outcomes:
            name, time, detail = outcome.check.name, f"{outcome.seconds:.3f}", _xml(outcome.detail)
            case = ElementTree.SubElement(suite, "testcase", classname=title, name=name, time=time)
            if outcome.verdict == "failed":
                ElementTree.SubElement(case, "failure", message=outcome.check.promise).text = detail
            elif outcome.verdict != "passed":
                message = f"{LABELS[outcome.verdict]}: {detail}"
                ElementTree.SubElement(case, "skipped", message=message)
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _xml(text: str) -> str:
    return _NOT_XML.sub(lambda match: ascii(match[0])[1:-1], text)

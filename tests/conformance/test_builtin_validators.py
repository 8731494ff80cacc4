import pytest

from sandsmith.conformance_tests import ValidatorSuite
from sandsmith.plugins.manager import Plugins

BUILT_IN = [e for e in Plugins().entries if (e.kind, e.owner) == ("validator", "sandsmith")]


def cases():
    for entry in BUILT_IN:
        runs_code = "static" not in entry.factory.target
        yield pytest.param(entry.name, marks=[pytest.mark.slow] if runs_code else [])


@pytest.fixture(scope="class", params=list(cases()))
def validator(request):
    kind = Plugins().load("validator", request.param)
    return kind(kind.Options())


class TestBuiltIn(ValidatorSuite):
    unverifiable = ()

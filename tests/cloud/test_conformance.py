import pytest

from tests.conformance.matrix import run_and_compare


# The three share the relay, which is most of what this tests.
@pytest.mark.parametrize(
    "vendor",
    [
        pytest.param("e2b", marks=pytest.mark.slow),
        pytest.param("daytona", marks=pytest.mark.thorough),
        pytest.param("tenki", marks=pytest.mark.thorough),
    ],
)
def test_the_whole_suite_passes_against_the_stand_in(cloud):
    run_and_compare(f"`{cloud.name}`", cloud.name, stand_in=True)
    assert not cloud.boxes

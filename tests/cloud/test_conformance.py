import pytest

from tests.conformance.matrix import run_and_compare


@pytest.mark.slow
def test_the_whole_suite_passes_against_the_stand_in(cloud):
    run_and_compare(f"`{cloud.name}`", cloud.name, stand_in=True)
    assert not cloud.boxes

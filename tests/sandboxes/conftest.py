import pytest

import sandsmith


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """An application whose sandboxes preload nothing and keep no spares, to start quickly."""
    home = tmp_path_factory.mktemp("home")
    config = {"home": home, "sandbox": {"preload": [], "options": {"pool_size": 0}}}
    with sandsmith.Sandsmith(config) as application:
        yield application

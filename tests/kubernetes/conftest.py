import contextlib
import json
import os

import pytest

import sandsmith
from tests.kubernetes.cluster import Cluster


@pytest.fixture(autouse=True)
def _no_stray_cluster(tmp_path, monkeypatch):
    """Leave a test no cluster but the one that it names."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent.conf"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)


@pytest.fixture
def cluster():
    """The cluster that `.ci/kubernetes.sh` started, as its administrator."""
    with contextlib.closing(Cluster(os.environ["SANDSMITH_TEST_KUBERNETES_CLUSTER"])) as cluster:
        yield cluster


@pytest.fixture
def configure(tmp_path, cluster):
    """Makes a config for that cluster, whose account has only the shipped role."""

    def configure(**options):
        given = json.loads(os.environ["SANDSMITH_TEST_KUBERNETES_OPTIONS"])
        options = {**given, "pool_size": 0, "labels": {"test": cluster.label}, **options}
        sandbox = {"mode": "kubernetes", "preload": [], "options": options}
        return {"home": str(tmp_path), "sandbox": sandbox}

    return configure


@pytest.fixture
def make_app(configure):
    with contextlib.ExitStack() as apps:
        yield lambda **options: apps.enter_context(sandsmith.Sandsmith(configure(**options)))

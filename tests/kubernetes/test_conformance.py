import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conformance.matrix import compare

pytestmark = pytest.mark.kubernetes


@pytest.mark.timeout(1800)
def test_kubernetes_matches_the_matrix(cluster, configure):
    """The suite runs on the node's network, so that pods can reach its listeners."""
    Path("sandsmith.yaml").write_text(json.dumps(configure()))
    program = Path(sys.executable).with_name("sandsmith")
    command = [cluster.folder / "enter", program, "conformance", "sandbox", "kubernetes", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout, done.stderr
    Path("report.json").write_text(done.stdout)
    compare("`kubernetes`", json.loads(done.stdout))

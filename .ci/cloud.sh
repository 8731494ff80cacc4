#!/usr/bin/env bash
# Runs the slow tests of the cloud backends: the whole conformance suite on one stand-in, lifetimes,
# clean-up and one question on every backend. No vendor is contacted. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

.venv/bin/pytest -m slow tests/cloud "$@"

#!/usr/bin/env bash
# The plugin author's path in a clean environment, the example backend on Debian's bubblewrap,
# the install with only the sandboxes, the faulty sandboxes, and the built-ins whose suites are too
# slow for a quick run.
#
#   .ci/plugins.sh [PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v bwrap >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends bubblewrap >/dev/null
fi

.venv/bin/pytest -m 'install or slow' tests/plugins tests/conformance tests/test_docs.py "$@"

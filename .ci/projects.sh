#!/usr/bin/env bash
# Builds the example projects with their real toolchains, and uses the blog in Chromium.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium >/dev/null
fi

# Debian 12's Node.js is too old. A sandbox sees /usr/local/lib and /usr/local/bin.
recent='const [a, b] = process.versions.node.split(".").map(Number); process.exit(a * 100 + b < 2009 ? 1 : 0)'
if ! PATH=/usr/local/bin:/usr/bin:/bin node -e "$recent" 2>/dev/null; then
  micromamba create -y -q -p /usr/local/lib/sandsmith-ci-node -c conda-forge 'nodejs=22'
  ln -sf /usr/local/lib/sandsmith-ci-node/bin/{node,npm} /usr/local/bin/
fi

.venv/bin/pytest -m install tests/build "$@"

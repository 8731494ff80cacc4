#!/usr/bin/env bash
# Runs the model providers on a real model, in the embedded engine, Ollama and llama-server.
# It needs micromamba. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

servers=${SANDSMITH_TEST_SERVERS:-${XDG_CACHE_HOME:-$HOME/.cache}/sandsmith-ci}

# Each gets a prefix of its own: Ollama crashes when it finds llama.cpp's ggml libraries.
install() {
  local program=$1 package=$2
  [[ -x $servers/$program/bin/$program ]] ||
    micromamba create -y -q -p "$servers/$program" -c conda-forge "$package"
  PATH=$PATH:$servers/$program/bin
}

install ollama 'ollama=*=cpu*'
install llama-server 'llama.cpp=*=cpu*'
.venv/bin/pytest -m real_model tests/models "$@"

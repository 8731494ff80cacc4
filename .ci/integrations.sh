#!/usr/bin/env bash
# Runs other projects' suites and frameworks against Sandsmith: langchain-tests, Inspect's checks
# and `langgraph dev`. Their pins conflict with ours, so they get an environment of their own.
#
#   .ci/integrations.sh [PYTEST ARGUMENTS]
#
# It uses the engine of `.ci/docker.sh start DIR` if DIR/env is sourced, and else starts one.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d /tmp/sandsmith-peers.XXXX)
clean_up() {
  if [[ -d $work/engine ]]; then .ci/docker.sh stop "$work/engine"; fi
  rm -rf --one-file-system "$work"
}
trap clean_up EXIT

if [[ -z ${SANDSMITH_TEST_DOCKER_OPTIONS:-} ]]; then
  .ci/docker.sh start "$work/engine"
  source "$work/engine/env"
fi

python=$work/venv/bin/python
install() { .venv/bin/uv pip install --quiet --python "$python" "$@"; }
.venv/bin/uv venv --quiet --python .venv/bin/python "$work/venv"

# The sandbox image is named after these versions, so the same ones spare a second build.
.venv/bin/python - >"$work/stack.txt" <<'END'
from sandsmith.backends.docker.image import Recipe
print(Recipe(None, ())._files["requirements.txt"].decode())
END
# Inspect's checks are a private module, so its version is fixed.
install --editable '.[deepagents,docker,inspect]' --constraints "$work/stack.txt" \
  deepagents==0.7.32 langchain-tests==1.1.9 inspect-ai==0.3.298 'langgraph-cli[inmem]==0.4.40' \
  hypothesis pytest-timeout &
installing=$!
# Meanwhile, the tests that each start an MCP server of their own.
.venv/bin/pytest -q -m slow tests/integrations || { wait "$installing"; exit 1; }
wait "$installing"

unset PYTHONDONTWRITEBYTECODE
run_tests() {
  PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$python" -m pytest -q -rxfE -W ignore::pytest.PytestRemovedIn10Warning \
    -p anyio.pytest_plugin -p pytest_timeout "$@"
}
# To save time, langchain-tests runs on one backend. With -k '' it runs on Docker too.
run_tests tests/integrations/peers -m '' -k 'not (deepagents_suite and docker)' "$@"

# The oldest deepagents that we allow. The checks that 0.7 has outdated must pass on it.
install deepagents==0.6.12
run_tests tests/integrations/peers/test_deepagents{,_suite}.py -m 'not docker' \
  -k 'not deepagents_suite or glob or write_existing'

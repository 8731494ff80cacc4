#!/usr/bin/env bash
# Runs the tests marked `docker` on a real engine of their own. It needs root on Debian.
#
#   .ci/docker.sh [PYTEST ARGUMENTS]   start the engine, test, stop it
#   .ci/docker.sh start DIR            leave one running; then: source DIR/env
#   .ci/docker.sh stop DIR
set -euo pipefail
cd "$(dirname "$0")/.."

BASE=sandsmith-test-base

install_tools() {
  type dockerd debootstrap podman runsc >/dev/null 2>&1 && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    docker.io debootstrap podman runsc >/dev/null
}

# No image registry is needed: the base comes from the mirror that apt uses.
make_base() {
  local root=$1/base mirror
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  debootstrap --variant=minbase --include=python3,python3-venv,procps \
    bookworm "$root" "$mirror" >"$1/debootstrap.log" || { tail "$1/debootstrap.log"; return 1; }
  rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/* "$root"/usr/share/doc
  # pip in the build must trust what this machine trusts.
  cp /etc/ssl/certs/ca-certificates.crt "$root/etc/pip-certificates.crt"
  printf '[global]\ncert = /etc/pip-certificates.crt\n' >"$root/etc/pip.conf"
  tar -C "$root" -c . | docker import - "$BASE" >/dev/null
  rm -rf "$root"
}

start() {
  local dir=$1
  mkdir -p "$dir"
  install_tools
  # Debian's gVisor predates current kernels, and cannot set up a network on them.
  echo '{"runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--network=none"]}}}' \
    >"$dir/daemon.json"
  cat >"$dir/env" <<END
export DOCKER_HOST=unix://$dir/docker.sock
export SANDSMITH_TEST_DOCKER_OPTIONS='{"host": "unix://$dir/docker.sock", "base_image": "$BASE", "network_name": "host"}'
END
  source "$dir/env"
  setsid dockerd -H "$DOCKER_HOST" --config-file "$dir/daemon.json" --data-root "$dir/data" \
    --exec-root "$dir/run" --pidfile "$dir/pid" \
    --iptables=false --ip-forward=false --ip-masq=false --bridge=none \
    </dev/null >"$dir/dockerd.log" 2>&1 &
  for _ in $(seq 60); do docker version >/dev/null 2>&1 && break; sleep 0.5; done
  docker version >/dev/null || { tail "$dir/dockerd.log"; return 1; }
  docker image inspect "$BASE" >/dev/null 2>&1 || make_base "$dir"
  # The first use builds the sandbox image, as it does for a user.
  SANDSMITH_HOME=$dir/home SANDSMITH_SANDBOX__OPTIONS=$SANDSMITH_TEST_DOCKER_OPTIONS \
    .venv/bin/sandsmith run --sandbox docker -c 'import pandas; print("pandas", pandas.__version__)'
}

stop() {
  local pid
  if pid=$(cat "$1/pid" 2>/dev/null) && kill "$pid"; then
    for _ in $(seq 60); do kill -0 "$pid" 2>/dev/null || break; sleep 0.5; done
  fi
  umount "$1/run/netns/default" 2>/dev/null || true
  rm -rf --one-file-system "$1"/{base,data,run,home,env,daemon.json,*.log}
  rmdir "$1" || true
}

case ${1:-} in
  start | stop) "$1" "$(realpath -m "${2:?give a folder}")" ;;
  *)
    engine=$(mktemp -d /tmp/sandsmith-docker.XXXX)
    trap 'stop "$engine"' EXIT
    start "$engine"
    .venv/bin/pytest -m docker "$@"
    ;;
esac

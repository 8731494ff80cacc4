#!/usr/bin/env bash
# Runs the tests marked `kubernetes` on a real one-node cluster of their own.
# It needs root on Debian, micromamba, and version 1 cgroups.
#
#   .ci/kubernetes.sh [PYTEST ARGUMENTS]   start the cluster, test, stop it
#   .ci/kubernetes.sh start DIR            leave one running; then: source DIR/env, or
#                                          sandsmith ... --config DIR/sandsmith.yaml
#   .ci/kubernetes.sh stop DIR
#
# The cluster has its own namespaces and cgroups. The host sees only its API, on a loopback port.
set -euo pipefail
cd "$(dirname "$0")/.."

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/sandsmith-kubernetes # programs and images, kept for next time
IMAGE=sandsmith.invalid/sandbox:test

fail() { echo "$*" >&2; exit 1; }

install_tools() {
  if ! type containerd runc runsc catatonit iptables ip /usr/lib/cni/bridge >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      containerd runc runsc catatonit iptables iproute2 containernetworking-plugins >/dev/null
  fi
  [[ -x $CACHE/programs/bin/kubelet ]] || micromamba create -y -q -p "$CACHE/programs" \
    -c conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd
}

# No image registry is needed: the docker backend builds the image, as the docs tell users to.
make_images() (
  local archive=$1 tag=$2 engine
  engine=$(mktemp -d /tmp/sandsmith-docker.XXXX)
  trap '.ci/docker.sh stop "$engine"' EXIT
  .ci/docker.sh start "$engine"
  source "$engine/env"
  docker tag "$tag" "$IMAGE"
  tar -C /usr/bin -c catatonit |
    docker import -c 'ENTRYPOINT ["/catatonit", "-P"]' - sandsmith.invalid/pause:test >/dev/null
  docker save "$IMAGE" sandsmith.invalid/pause:test >"$archive.part"
  rm -f "$CACHE"/images-*.tar
  mv "$archive.part" "$archive"
)

# Makes a cgroup below this process's own in each hierarchy, and lists them for `stop`.
make_cgroups() {
  local list=$1 name controllers path parent
  name=sandsmith-kubernetes-$(openssl rand -hex 4)
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    parent=/sys/fs/cgroup/${controllers:-unified}${path%/}
    [[ -d $parent ]] || continue
    mkdir "$parent/$name"
    echo "$parent/$name" >>"$list"
    case $controllers in
      cpuset) for file in cpus mems; do cat "$parent/cpuset.$file" >"$parent/$name/cpuset.$file"; done ;;
      memory) echo 10G >"$parent/$name/memory.limit_in_bytes" ;;
      pids) echo 8192 >"$parent/$name/pids.max" ;;
    esac
  done </proc/self/cgroup
}

start() {
  local dir=$1 cluster=$1/cluster tag images
  [[ -d /sys/fs/cgroup/memory && -d /sys/fs/cgroup/pids ]] || fail "This needs version 1 cgroups."
  [[ -z $(ls -A "$dir" 2>/dev/null) ]] || fail "$dir is not empty. Stop it, or give another folder."
  install_tools
  tag=$(.venv/bin/python -c 'from sandsmith.backends.docker.image import Recipe
print(Recipe("sandsmith-test-base", ()).tag)')
  images=$CACHE/images-${tag#*:}.tar
  [[ -f $images ]] || make_images "$images" "$tag"

  mkdir -p "$dir"
  mkdir -m 700 "$cluster"
  trap "stop $(printf %q "$dir")" EXIT
  make_cgroups "$cluster/cgroups"
  (
    while read -r group; do echo "$BASHPID" >"$group/cgroup.procs"; done <"$cluster/cgroups"
    exec setsid env -i PATH="$CACHE/programs/bin:/usr/sbin:/usr/bin:/sbin:/bin" \
      "$PWD/.venv/bin/python" .ci/kubernetes/door.py open \
      unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child --propagation private \
      catatonit -- "$PWD/.ci/kubernetes/node.sh" "$cluster" "$images" "$PWD/.venv/bin/python"
  ) </dev/null >"$cluster/node.log" 2>&1 &
  local node=$!
  disown
  until [[ -f $cluster/ready ]]; do
    kill -0 "$node" 2>/dev/null || { tail -n 15 "$cluster"/*.log; fail "The cluster did not start."; }
    sleep 0.5
  done

  # Runs a command on the node's network, where pods can reach its listeners.
  cat >"$cluster/enter" <<END
#!/bin/sh
[ "\$(readlink /proc/$node/ns/net)" = "$(readlink "/proc/$node/ns/net")" ] || exit 1
exec nsenter --net=/proc/$node/ns/net unshare --mount --propagation private \\
  sh -c 'mount -t sysfs -o ro sysfs /sys && exec "\$@"' enter "\$@"
END
  cat >"$cluster/kubectl" <<END
#!/bin/sh
exec "$CACHE/programs/bin/kubectl" --kubeconfig "$cluster/admin.conf" --cache-dir "$cluster/cache" "\$@"
END
  chmod +x "$cluster"/{enter,kubectl}
  "$cluster/kubectl" apply -f sandsmith/backends/kubernetes/manifests.yaml >/dev/null
  sed "s/token: [0-9a-f]*/token: $("$cluster/kubectl" -n sandsmith create token sandsmith --duration 24h)/" \
    "$cluster/admin.conf" >"$cluster/sandsmith.conf"
  "$cluster/kubectl" -n sandsmith wait --for=create serviceaccount/default >/dev/null

  local options="{\"kubeconfig\": \"$cluster/sandsmith.conf\", \"image\": \"$IMAGE\", \"image_pull_policy\": \"Never\"}"
  echo "sandbox: {mode: kubernetes, options: $options}" >"$dir/sandsmith.yaml"
  cat >"$dir/env" <<END
export SANDSMITH_TEST_KUBERNETES_CLUSTER=$cluster
export SANDSMITH_TEST_KUBERNETES_OPTIONS='$options'
END
  SANDSMITH_HOME=$cluster/home .venv/bin/sandsmith run --config "$dir/sandsmith.yaml" \
    -c 'import pandas; print("pandas", pandas.__version__)'
  trap - EXIT
}

# Everything that `start` ran is in its cgroups, and its mounts and network end with that.
stop() {
  local dir=$1 group members
  [[ -f $dir/cluster/cgroups ]] || fail "$dir holds no cluster."
  while read -r group; do
    [[ $group == /sys/fs/cgroup/*/sandsmith-kubernetes-???????? ]] || fail "$group is not ours."
    for _ in $(seq 100); do
      [[ -d $group ]] || break
      members=$(find "$group" -name cgroup.procs -exec cat {} + 2>/dev/null) || true
      [[ -z $members ]] || kill -KILL $members 2>/dev/null || true
      find "$group" -depth -type d -delete 2>/dev/null || sleep 0.3
    done
    [[ ! -d $group ]] || fail "$group is still in use."
  done <"$dir/cluster/cgroups"
  rm -rf --one-file-system "$dir"/{cluster,env,sandsmith.yaml}
  rmdir "$dir" || true
}

case ${1:-} in
  start | stop) "$1" "$(realpath -m "${2:?give a folder}")" ;;
  *)
    folder=$(mktemp -d /tmp/sandsmith-kubernetes.XXXX)
    start "$folder"
    trap 'stop "$folder"' EXIT
    source "$folder/env"
    .venv/bin/pytest -m kubernetes tests/kubernetes "$@"
    ;;
esac

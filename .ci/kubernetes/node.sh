#!/usr/bin/env bash
# The test cluster's node. .ci/kubernetes.sh runs this in new namespaces; never run it by itself.
set -euo pipefail
dir=$1 images=$2 python=$3 here=$(dirname "$0")
NODE_IP=10.87.0.1

[[ $PPID == 1 && -n ${DOOR:-} && $(ip -o link show up) == "" ]] && ! grep -qv ':/$' /proc/self/cgroup ||
  { echo "This must be started by .ci/kubernetes.sh." >&2; exit 1; }

# Leaves the node nothing of the machine's that it could write to, but its own folder.
wall_in() {
  local controllers name setting
  mount --bind "$dir" "$dir"
  mount -o remount,bind,ro /
  cd "$dir"
  for name in run var/lib var/log; do
    mkdir -p "$name"
    mount --bind "$name" "/$name"
  done
  mkdir tmp sysctl
  export TMPDIR=$dir/tmp HOME=$dir/tmp

  mount -t proc proc /proc
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net # these belong to the network namespace
  mount -o remount,bind,ro /proc/sys
  # A kubelet insists on these values, so it is shown plain files that have them.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    name=${setting%=*}
    echo "${setting#*=}" >"sysctl/${name##*/}"
    mount --bind "sysctl/${name##*/}" "/proc/sys/$name"
  done

  # Mounted anew, each hierarchy has the cluster's own cgroup as its root.
  umount --recursive --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers ]] || continue
    name=/sys/fs/cgroup/${controllers#name=}
    mkdir "$name"
    mount -t cgroup -o "${controllers/#name=/none,name=}" cgroup "$name"
  done </proc/self/cgroup
  mount --make-rshared / # among the node's own containers: the host's mounts are already cut off

  hostname localhost
  ip link set lo up
  ip link add cni0 type bridge
  ip address add $NODE_IP/24 dev cni0
  ip link set cni0 up
}

configure() {
  local token
  token=$(openssl rand -hex 24)
  openssl req -x509 -newkey rsa:2048 -nodes -days 7 -subj /CN=sandsmith-test \
    -addext subjectAltName=IP:127.0.0.1 -addext keyUsage=digitalSignature,keyCertSign \
    -keyout api.key -out api.crt 2>/dev/null
  echo "$token,admin,admin,system:masters" >tokens.csv
  cat >admin.conf <<END
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$PORT", certificate-authority: $dir/api.crt}}]
users: [{name: test, user: {token: $token}}]
END
  # This plugin ignores NetworkPolicy, as many clusters' do.
  mkdir cni
  cat >cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
  "ipam": {"type": "host-local", "subnet": "${NODE_IP%.1}.0/24", "gateway": "$NODE_IP"}}]}
END
  # Debian's gVisor cannot set up a network on current kernels. It also lacks the shim that joins
  # a pod's containers, so it is not told that they belong to one, and must answer as runc does.
  cat >gvisor <<'END'
#!/bin/sh
for word; do
  [ "${last-}" != --bundle ] || sed -i 's/io.kubernetes.cri.container-type/unused/' "$word/config.json"
  if [ "$word" = kill ]; then
    runsc "$@" || { echo "container not running" >&2; exit 1; }
    exit 0
  fi
  last=$word
done
TMPDIR=/tmp exec runsc --network=none "$@"
END
  chmod +x gvisor
  cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "sandsmith.invalid/pause:test"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/cni"}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
runc = {runtime_type = "io.containerd.runc.v2"}
runsc = {runtime_type = "io.containerd.runc.v2", options = {BinaryName = "$dir/gvisor"}}
END
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
failSwapOn: false
podPidsLimit: 2048
resolvConf: ""
clusterDNS: [127.0.0.1]
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
END
}

serve() { "$@" >"$dir/$1.log" 2>&1 & }

await() {
  for _ in $(seq 240); do "$@" >/dev/null 2>&1 && return; sleep 0.5; done
  "$@"
}

wall_in
configure
"$python" "$here/door.py" serve &
exec {DOOR}>&-
export KUBECONFIG=$dir/admin.conf

serve containerd --config containerd.toml
serve etcd --data-dir etcd --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:2380 \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
serve kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 \
  --secure-port "$PORT" --advertise-address $NODE_IP --endpoint-reconciler-type none \
  --tls-cert-file api.crt --tls-private-key-file api.key --token-auth-file tokens.csv \
  --authorization-mode RBAC --service-cluster-ip-range 10.88.0.0/24 \
  --service-account-issuer sandsmith-test --service-account-key-file api.key \
  --service-account-signing-key-file api.key --kubelet-preferred-address-types Hostname \
  --feature-gates SizeBasedListCostEstimate=false # it needs a newer etcd
await ctr version
ctr --namespace k8s.io images import "$images"
await kubectl get --raw /readyz
serve kube-scheduler --kubeconfig admin.conf --leader-elect=false --secure-port 0
serve kube-controller-manager --kubeconfig admin.conf --leader-elect=false --secure-port 0 \
  --controllers serviceaccount,namespace,nodelifecycle,resourcequota
serve kubelet --config kubelet.yaml --kubeconfig admin.conf --node-ip $NODE_IP
await kubectl wait --for=condition=Ready node/localhost --timeout 0
await sh -c '[ -z "$(kubectl get node localhost -o jsonpath={.spec.taints})" ]'
touch ready
wait -n

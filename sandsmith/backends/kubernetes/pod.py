"""The pod that is asked for, and the check that the cluster admitted no weaker one."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sandsmith.backends.kubernetes.options import KubernetesOptions
from sandsmith.core.errors import UnsupportedError
from sandsmith.core.sandbox import SandboxSpec

Pod = dict[str, Any]

CONTAINER = "sandbox"
SPARE_SECONDS = 600  # how long a pod may wait in the pool; its deadline allows for that
NODE_DISK_MB = 64  # only its logs and /etc/hosts are on the node's disk

_NOBODY = 65534
_GUEST_MEMORY_MB = 256  # the supervisor and the preloaded modules
_FOLDERS = {"workspace": "/workspace", "tmp": "/tmp"}
_SHARING = ("hostNetwork", "hostPID", "hostIPC", "shareProcessNamespace")
_PROBES = ("startupProbe", "livenessProbe", "readinessProbe")


def command(role: str, **job: object) -> list[str]:
    """Return the arguments that call a function of `entry` in the pod."""
    source = Path(__file__).with_name("entry.py").read_text(encoding="utf-8")
    return ["python3", "-I", "-c", source, role, json.dumps(job)]


def describe(
    options: KubernetesOptions, spec: SandboxSpec, arguments: list[str], labels: dict[str, str]
) -> Pod:
    """Return a pod that the `restricted` Pod Security level admits. It holds none of `spec.env`."""
    assert spec.disk_limit_mb
    boot = command(
        "boot",
        network=spec.network,
        patience=options.start_timeout_seconds,
        file_limit=(spec.disk_limit_mb + 1) << 20,  # so that a full folder is what code sees
        arguments=arguments,
    )
    container = {
        "name": CONTAINER,
        "image": options.image,
        "imagePullPolicy": options.image_pull_policy,
        "command": boot,
        "workingDir": _FOLDERS["workspace"],
        "resources": _resources(options, spec),
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in _FOLDERS.items()],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    in_memory = {"medium": "Memory", "sizeLimit": f"{spec.disk_limit_mb}Mi"}
    wanted = {
        "containers": [_given(container)],
        "volumes": [{"name": name, "emptyDir": in_memory} for name in _FOLDERS],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": options.deadline_seconds + SPARE_SECONDS * bool(options.pool_size),
        "terminationGracePeriodSeconds": 1,  # with 0, the record of an eviction would go unread
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "runtimeClassName": options.runtime_class,
        "nodeSelector": {"kubernetes.io/os": "linux", **options.node_selector},
        "tolerations": list(options.tolerations),
        "imagePullSecrets": [{"name": name} for name in options.image_pull_secrets],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _NOBODY,
            "runAsGroup": _NOBODY,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    metadata = {
        "name": f"sandsmith-{os.urandom(8).hex()}",
        "labels": {**options.labels, **labels, "sandsmith.network": spec.network},
        "annotations": options.annotations,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _given(wanted)}


def vet(asked: Pod, admitted: Pod) -> None:
    """Refuse a pod to which an admission webhook has added a credential or a way out."""
    ours, theirs = asked["spec"], admitted["spec"]
    changes = [f"set {key}" for key in _SHARING if theirs.get(key)]
    for container in (*theirs.get("initContainers", ()), *theirs["containers"]):
        if container["name"] != CONTAINER:
            changes.append(f"added the container '{container['name']}'")
        else:
            changes += _weakenings(ours, theirs, container)
    for volume in theirs.get("volumes", ()):
        if volume["name"] not in _FOLDERS or "emptyDir" not in volume:
            changes.append(f"added the volume '{volume['name']}'")
    if ours.get("runtimeClassName") not in (None, theirs.get("runtimeClassName")):
        changes.append("changed the runtime class")
    if changes:
        raise UnsupportedError(
            f"The cluster altered the sandbox's pod, so its isolation is unproven: it "
            f"{', '.join(changes)}. Exempt the namespace from that admission webhook, or opt out "
            "with sandbox.options.labels or sandbox.options.annotations."
        )


def _weakenings(ours: Pod, theirs: Pod, container: dict[str, Any]) -> Iterator[str]:
    (wanted,) = ours["containers"]
    if container.get("command") != wanted["command"]:
        yield "changed the command"
    # The node would start it beside the code, as the same user but without the network filter.
    hooks = [
        *(container.get(probe, {}) for probe in _PROBES),
        *container.get("lifecycle", {}).values(),
    ]
    if any("exec" in hook for hook in hooks):
        yield "added a probe or hook that runs a command"
    if any("secretRef" in source for source in container.get("envFrom", ())) or any(
        "secretKeyRef" in variable.get("valueFrom", {}) for variable in container.get("env", ())
    ):
        yield "put a secret in the environment"
    rights = {**theirs.get("securityContext", {}), **container.get("securityContext", {})}
    capabilities = rights.get("capabilities", {})
    if (
        rights.get("privileged")
        or rights.get("allowPrivilegeEscalation", True)
        or not (rights.get("readOnlyRootFilesystem") and rights.get("runAsNonRoot"))
        or "ALL" not in capabilities.get("drop", ())
        or capabilities.get("add")
        or rights.get("seccompProfile", {}).get("type") not in ("RuntimeDefault", "Localhost")
    ):
        yield "loosened the security context"


def _resources(options: KubernetesOptions, spec: SandboxSpec) -> dict[str, dict[str, str]]:
    assert spec.memory_limit_mb
    assert spec.disk_limit_mb
    # Files live in memory, so the cgroup must hold them too. The watchdog keeps the two apart.
    memory = spec.memory_limit_mb + spec.disk_limit_mb + _GUEST_MEMORY_MB
    limits = {"memory": f"{memory}Mi", "ephemeral-storage": f"{NODE_DISK_MB}Mi"}
    cores = options.cpu_request
    if spec.cpu_limit:
        most = max(spec.cpu_limit, 0.01)
        limits["cpu"], cores = f"{round(most * 1000)}m", min(cores, most)
    requests = {
        "memory": f"{min(options.memory_request_mb, memory)}Mi",
        "cpu": f"{round(cores * 1000)}m",
    }
    return {"limits": limits, "requests": requests}


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}

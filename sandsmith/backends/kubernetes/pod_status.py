"""Reads a pod's status: why it cannot start, why it ended, and whether anyone still wants it."""

import time
from datetime import datetime
from typing import Any

from sandsmith.backends.kubernetes.pod import Pod
from sandsmith.core.errors import SandsmithError, ServiceError, UnsupportedError

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_NO_CONTAINER = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_THROTTLED = "pull QPS exceeded"  # the kubelet's own limit, which passes
_KILLED = 137
_CANNOT_DENY_NETWORK = 77  # as in `entry`, which only Linux can import
_ABANDONED_SECONDS = 3600  # longer than any host waits for a start
_NEEDS_PYTHON = "Its image (sandbox.options.image) needs python3, 3.10 or later, on the PATH."


def is_running(pod: Pod) -> bool:
    return "running" in _state(pod)


def is_scheduled(pod: Pod) -> bool:
    return bool(pod["spec"].get("nodeName"))


def unschedulable(pod: Pod, seconds: float) -> ServiceError:
    said = _words(_condition(pod, "PodScheduled")) or "the scheduler has not answered"
    return ServiceError(
        f"No node took the sandbox's pod within {seconds:g} s: {said}. Free or add capacity, or "
        "change cpu_request, memory_request_mb, node_selector or tolerations in sandbox.options. "
        "To wait for an autoscaler, raise scheduling_timeout_seconds."
    )


def start_failure(pod: Pod | None) -> SandsmithError | None:
    """Return the error for a pod that will never serve, or `None` while it still may."""
    if pod is None or _intervention(pod):
        return ServiceError(f"The sandbox did not start: {ending(pod)}.")
    waiting, ended = _state(pod).get("waiting", {}), _state(pod).get("terminated", {})
    if waiting.get("reason") in _NO_IMAGE and _THROTTLED not in _words(waiting):
        return ServiceError(
            f"The cluster could not pull the image {pod['spec']['containers'][0]['image']} "
            f"({waiting['reason']}): {_words(waiting)}. Check image, image_pull_policy and "
            "image_pull_secrets in sandbox.options."
        )
    if ended.get("exitCode") == _CANNOT_DENY_NETWORK:
        return UnsupportedError(
            f"The kubernetes sandbox cannot prove sandbox.network: none on this node "
            f"({_words(ended)}). Use a runtime that supports seccomp filters, on x86-64 or ARM64."
        )
    if failed := ended or (waiting if waiting.get("reason") in _NO_CONTAINER else None):
        said = _words(failed) or f"exit code {failed.get('exitCode')}"
        return ServiceError(f"The sandbox's container did not start: {said}. {_NEEDS_PYTHON}")
    return None


def ending(pod: Pod | None) -> str | None:
    """Say why a pod has ended, or return `None` if its status shows no end yet.

    The container's own message is left out: by now the code may have written it.
    """
    if pod is None:
        return "its pod was deleted"
    if cause := _intervention(pod):
        return cause
    if ended := _state(pod).get("terminated"):
        return f"its container ended with exit code {ended.get('exitCode')}"
    return None


def is_abandoned(pod: Pod) -> bool:
    """Say whether a pod is of no use to its owner, even one on another machine."""
    created = datetime.fromisoformat(pod["metadata"]["creationTimestamp"]).timestamp()
    idle = pod.get("status", {}).get("phase") in ("Pending", "Succeeded", "Failed")
    return idle and time.time() - created > _ABANDONED_SECONDS


def _intervention(pod: Pod) -> str | None:
    """Say what the cluster or the kernel has done to end a pod."""
    status, ended = pod.get("status", {}), _state(pod).get("terminated", {})
    disruption = _condition(pod, "DisruptionTarget")
    if status.get("reason") == "DeadlineExceeded":
        return "its pod reached its deadline (sandbox.options.deadline_seconds)"
    if status.get("reason") == "Evicted":
        return f"its pod was evicted ({_words(status)})"
    if disruption.get("status") == "True":
        return f"its pod was evicted ({_words(disruption) or disruption.get('reason')})"
    if pod["metadata"].get("deletionTimestamp"):
        return "its pod was deleted"
    # The reason stays after the kernel has killed any one process, so the exit code decides.
    if ended.get("reason") == "OOMKilled" and ended.get("exitCode") == _KILLED:
        limit = pod["spec"]["containers"][0]["resources"]["limits"]["memory"]
        return (
            f"its pod was killed for lack of memory (OOMKilled) under a limit of {limit}, which "
            "follows sandbox.memory_limit_mb"
        )
    if status.get("phase") == "Failed" and status.get("reason"):
        return f"the node gave its pod up ({status['reason']}: {_words(status)})"
    return None


def _state(pod: Pod) -> dict[str, Any]:
    statuses = pod.get("status", {}).get("containerStatuses") or [{}]
    return dict(statuses[0].get("state", {}))


def _condition(pod: Pod, kind: str) -> dict[str, Any]:
    conditions = pod.get("status", {}).get("conditions") or ()
    return next((condition for condition in conditions if condition["type"] == kind), {})


def _words(part: dict[str, Any]) -> str:
    return " ".join(part.get("message", "").split())[:800].rstrip(".")

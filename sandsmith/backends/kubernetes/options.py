"""The settings of the `kubernetes` backend."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from sandsmith.core.component import PluginOptions

_Name = Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]


class KubernetesOptions(PluginOptions):
    """`sandbox.options` for `kubernetes`.

    Attributes:
        image: An image with `python3` 3.10 or later, which the cluster can pull.
        kubeconfig: Without it, `KUBECONFIG` or `~/.kube/config`, or else this pod's own account.
        namespace: The namespace in which the pods are made.
        context: The kubeconfig's context to use, in place of its current one.
        runtime_class: A RuntimeClass of the cluster, such as one for gVisor or Kata.
        image_pull_policy: When the image is pulled. By default the cluster decides.
        image_pull_secrets: The names of Secrets with which to pull it.
        node_selector: Labels that a node must have to be given a pod.
        tolerations: The pods' tolerations, as Kubernetes writes them.
        labels: More labels for each pod.
        annotations: Annotations for each pod.
        cpu_request: The cores that the scheduler sets aside for each pod.
        memory_request_mb: The memory that it sets aside.
        deadline_seconds: How long a sandbox may last before the cluster ends it.
        scheduling_timeout_seconds: How long to wait for a node, or for room in a quota.
        start_timeout_seconds: How long to wait after that, mostly for the image.
        pool_size: How many started pods to keep ready.
    """

    image: str | None = Field(default=None, min_length=1)
    namespace: _Name = "sandsmith"
    kubeconfig: str | None = Field(default=None, min_length=1)
    context: str | None = Field(default=None, min_length=1)
    runtime_class: _Name | None = None
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    image_pull_secrets: tuple[_Name, ...] = ()
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[dict[str, Any], ...] = ()
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    cpu_request: float = Field(default=0.1, ge=0.001, allow_inf_nan=False)
    memory_request_mb: int = Field(default=256, ge=1)
    deadline_seconds: int = Field(default=14400, ge=1, le=30 * 86400)
    scheduling_timeout_seconds: int = Field(default=30, ge=1, le=1500)
    start_timeout_seconds: int = Field(default=300, ge=1, le=1500)
    pool_size: int = Field(default=2, ge=0, le=64)

    @field_validator("labels")
    @classmethod
    def _leave_ours_alone(cls, labels: dict[str, str]) -> dict[str, str]:
        if any(name.startswith("sandsmith.") for name in labels):
            raise ValueError("names that begin with 'sandsmith.' are Sandsmith's own")
        return labels

"""Calls to the API server, through the official client, with its failures translated."""

import contextlib
import json
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlencode

import kubernetes
from kubernetes import client
from tenacity import (
    AsyncRetrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_exponential,
)
from urllib3.exceptions import HTTPError
from websocket import WebSocketBadStatusException, WebSocketException

from sandsmith.backends.kubernetes.options import KubernetesOptions
from sandsmith.backends.kubernetes.pod import CONTAINER, Pod
from sandsmith.backends.sockets import root_cause
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError, TransientError
from sandsmith.core.loop_thread import in_thread

T = TypeVar("T")
config: Any = kubernetes.config  # these parts of the client have no types
ws_client: Any = kubernetes.stream.ws_client

REQUEST_SECONDS = 15
_ATTEMPTS = 4
_CONNECTIONS = 64
_RAW = {"_preload_content": False, "_request_timeout": REQUEST_SECONDS}
_MANIFESTS = f"kubectl apply -f {os.path.join(os.path.dirname(__file__), 'manifests.yaml')}"


class QuotaError(ServiceError):
    """The namespace has no room for another pod just now."""


class Cluster:
    """The pods of one namespace, as plain JSON. Nothing is read or contacted until first use."""

    def __init__(self, options: KubernetesOptions) -> None:
        self._options = options
        self._namespace = options.namespace
        self._connecting = threading.Lock()
        self._api: Any = None

    @property
    def address(self) -> str:
        return str(self._api.api_client.configuration.host)

    async def create(self, pod: Pod) -> Pod:
        """Return the pod as it was admitted."""

        def create() -> Any:
            try:
                return self._api.create_namespaced_pod(self._namespace, pod, **_RAW)
            except client.ApiException as error:
                if _status(error.body).get("reason") != "AlreadyExists":
                    raise
            # An earlier attempt made it, and only the answer was lost.
            return self._api.read_namespaced_pod(pod["metadata"]["name"], self._namespace, **_RAW)

        return await self._ask(lambda: _json(create()))

    async def read(self, name: str) -> Pod | None:
        return await self._ask(lambda: self._if_there(self._api.read_namespaced_pod, name))

    async def delete(self, name: str) -> None:
        await self._ask(lambda: self._if_there(self._api.delete_namespaced_pod, name))

    async def find(self, selector: str) -> list[Pod]:
        def find() -> Any:
            return self._api.list_namespaced_pod(self._namespace, label_selector=selector, **_RAW)

        return list(await self._ask(lambda: _json(find())["items"]))

    async def last_event(self, name: str) -> str:
        """Return what was last said of a pod, by preference a warning, or nothing."""

        def events() -> Any:
            about = f"involvedObject.name={name}"
            return self._api.list_namespaced_event(self._namespace, field_selector=about, **_RAW)

        with contextlib.suppress(SandsmithError):  # it only adds to another error
            found = await self._ask(lambda: _json(events())["items"])
            found.sort(key=lambda e: (e.get("type") == "Warning", e.get("lastTimestamp") or ""))
            for event in found[-1:]:
                return str(event.get("message", ""))[:800]
        return ""

    async def execute(self, name: str, command: list[str]) -> Any:
        """Start a command in a pod, and return the socket of its open WebSocket."""

        def connect() -> Any:
            settings = self._api.api_client.configuration
            streams = [(stream, "true") for stream in ("stdin", "stdout", "stderr")]
            query = urlencode(
                [("container", CONTAINER), *streams, *(("command", c) for c in command)]
            )
            url = f"{settings.host}/api/v1/namespaces/{self._namespace}/pods/{name}/exec?{query}"
            headers = {auth["key"]: auth["value"] for auth in settings.auth_settings().values()}
            # The client's `stream` is not safe in threads, and its reader blocks.
            return ws_client.create_websocket(
                settings, ws_client.get_websocket_url(url), headers
            ).sock

        return await self._ask(connect, repeat=False)

    def close(self) -> None:
        if self._api:
            self._api.api_client.rest_client.pool_manager.clear()

    def _if_there(self, call: Callable[..., Any], name: str) -> Pod | None:
        try:
            return _json(call(name, self._namespace, **_RAW))
        except client.ApiException as error:
            if error.status != 404:
                raise
            return None

    async def _ask(self, work: Callable[[], T], *, repeat: bool = True) -> T:
        def connected() -> T:
            self._connect()
            try:
                return work()
            except client.ApiException as error:
                raise self._refusal(error.status, error.body or error.reason) from error
            except WebSocketBadStatusException as error:
                raise self._refusal(error.status_code, error.resp_body) from error
            except (HTTPError, WebSocketException, OSError, ValueError) as error:
                raise self._refusal(0, root_cause(error)) from error

        patiently = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(_ATTEMPTS if repeat else 1) | stop_after_delay(REQUEST_SECONDS),
            wait=wait_exponential(0.25),
            reraise=True,
        )
        return await patiently(in_thread, connected)

    def _refusal(self, code: int | None, body: str | bytes | None) -> SandsmithError:
        said = " ".join(str(_status(body).get("message", "")).split())[:800].rstrip(".")
        if not code:
            return TransientError(
                f"Cannot reach Kubernetes at {self.address} ({said}). Check that the cluster is "
                "up, and sandbox.options.kubeconfig and context."
            )
        if code == 401:
            return ConfigError(
                f"Kubernetes at {self.address} does not accept these credentials. Log in again, "
                "or check sandbox.options.kubeconfig and context."
            )
        if code in (409, 429) or code >= 500:
            return TransientError(f"Kubernetes at {self.address} failed ({code}): {said}.")
        if "exceeded quota" in said:
            return QuotaError(
                f"The namespace's quota has no room for the sandbox: {said}. Raise the quota, or "
                "lower sandbox.options.pool_size or the sandbox's limits."
            )
        if code == 404 and (_status(body).get("details") or {}).get("kind") == "pods":
            return ServiceError(f"The sandbox's pod was deleted as it started: {said}. Try again.")
        if code == 404 or " cannot " in said:
            fix = f"Check sandbox.options.namespace, or set it and its role up with: {_MANIFESTS}"
            return ConfigError(f"Kubernetes refused: {said}. {fix}")
        return ConfigError(f"Kubernetes refused the sandbox's pod: {said}. Check sandbox.options.")

    def _connect(self) -> None:
        with self._connecting:
            if self._api:
                return
            settings = client.Configuration()
            _load(self._options, settings)
            settings.retries = False  # they are counted above, where a POST is safe to repeat
            settings.connection_pool_maxsize = _CONNECTIONS
            self._api = client.CoreV1Api(client.ApiClient(settings))


def _load(options: KubernetesOptions, settings: Any) -> None:
    """Find the cluster as kubectl does. A file or context that was named is never passed over."""
    named = options.kubeconfig or os.environ.get("KUBECONFIG")
    file = named or os.path.expanduser("~/.kube/config")
    in_a_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    try:
        if in_a_pod and not (named or options.context or os.path.exists(file)):
            file = "this pod's service account"
            config.load_incluster_config(settings)
        else:
            config.load_kube_config(file, options.context, settings, persist_config=False)
    except Exception as error:
        # Other errors, such as YAML's, quote the file, which holds credentials.
        clear = isinstance(error, config.ConfigException | OSError)
        said = str(error).rstrip(".") if clear else "it is malformed"
        raise ConfigError(
            f"Cannot get a cluster from {file}: {said}. Set sandbox.options.kubeconfig and context."
        ) from None


def _json(response: Any) -> dict[str, Any]:
    return dict(json.loads(response.data))


def _status(body: str | bytes | None) -> dict[str, Any]:
    """Read the API's account of a failure. A proxy in front of it may send any text."""
    text = body.decode(errors="replace") if isinstance(body, bytes) else body or ""
    with contextlib.suppress(ValueError):
        if isinstance(status := json.loads(text), dict):
            return status
    return {"message": text}

"""The built-in sandbox backends."""

from collections.abc import Mapping

from sandsmith.core.component import Factory, hookimpl


@hookimpl
def sandsmith_sandboxes() -> Mapping[str, Factory]:
    return {
        "subprocess": Factory(
            "sandsmith.backends.local.backend:SubprocessBackend",
            summary="Forked from a warm interpreter and isolated by the Linux kernel",
        ),
    }

"""The built-in sandbox backends."""

from collections.abc import Mapping

from sandsmith.core.component import Factory, hookimpl, install_command


@hookimpl
def sandsmith_sandboxes() -> Mapping[str, Factory]:
    return {
        "docker": Factory(
            "sandsmith.backends.docker.backend:DockerBackend",
            summary="A locked-down container, on a local or remote Docker engine",
            requires=("docker",),
            install=install_command("docker"),
        ),
        "subprocess": Factory(
            "sandsmith.backends.local.backend:SubprocessBackend",
            summary="Forked from a warm interpreter and isolated by the Linux kernel",
        ),
    }

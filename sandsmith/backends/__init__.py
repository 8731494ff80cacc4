"""The built-in sandbox backends."""

from collections.abc import Mapping

from sandsmith.core.component import Factory, hookimpl, install_command


@hookimpl
def sandsmith_sandboxes() -> Mapping[str, Factory]:
    return {
        "daytona": Factory(
            "sandsmith.backends.cloud.daytona:DaytonaBackend",
            summary="A machine in Daytona's cloud",
            requires=("daytona",),
            install=install_command("daytona"),
        ),
        "e2b": Factory(
            "sandsmith.backends.cloud.e2b:E2BBackend",
            summary="A machine in E2B's cloud",
            requires=("e2b", "e2b_code_interpreter"),
            install=install_command("e2b"),
        ),
        "tenki": Factory(
            "sandsmith.backends.cloud.tenki:TenkiBackend",
            summary="A machine in Tenki's cloud",
            requires=("tenki",),
            install=install_command("tenki"),
        ),
        "docker": Factory(
            "sandsmith.backends.docker.backend:DockerBackend",
            summary="A locked-down container, on a local or remote Docker engine",
            requires=("docker",),
            install=install_command("docker"),
        ),
        "kubernetes": Factory(
            "sandsmith.backends.kubernetes.backend:KubernetesBackend",
            summary="A locked-down pod in a Kubernetes cluster",
            requires=("kubernetes",),
            install=install_command("kubernetes"),
        ),
        "subprocess": Factory(
            "sandsmith.backends.subprocess.backend:SubprocessBackend",
            summary="Forked from a warm interpreter and isolated by the Linux kernel",
        ),
    }

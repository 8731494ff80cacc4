"""A Sandsmith sandbox backend for a service that can only run commands: here, `docker exec`."""

from asyncio.subprocess import PIPE, create_subprocess_exec

from sandsmith import core


async def docker(*arguments: str) -> str:
    cli = await create_subprocess_exec("docker", *arguments, stdout=PIPE, stderr=PIPE)
    output, complaint = await cli.communicate()
    if cli.returncode:
        raise core.ServiceError(f"docker {arguments[0]} failed: {(complaint or output).decode()}")
    return output.decode()


class Container(core.ExecMachine):
    def __init__(self, name: str) -> None:
        self.id = name

    async def execute(self, argv: list[str]) -> str:
        return await docker("exec", self.id, *argv)

    async def delete(self) -> None:
        await docker("rm", "--force", self.id)


class DockerExecOptions(core.PluginOptions):
    image: str = "python:3.13-slim"


class DockerExec(core.RelayBackend):
    Options = DockerExecOptions
    service_name = "Docker"
    capabilities = frozenset({core.Capability.FILE_ISOLATION, core.Capability.NETWORK_DENIAL})

    async def create(self, spec: core.SandboxSpec) -> Container:
        flags = "--detach --rm --network=none --cap-drop=ALL --user=65534 --env=HOME=/tmp/home"
        name = await docker("run", *flags.split(), self.options.image, "sleep", "3600")
        return Container(name.strip())


@core.hookimpl
def sandsmith_sandboxes() -> dict[str, core.Factory]:
    return {"docker-exec": core.Factory(DockerExec, summary="A container, by docker exec")}

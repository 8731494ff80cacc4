"""Which hosts the sandbox that installs packages may reach."""

from contextlib import suppress

from sandsmith.core.config.schema import Config
from sandsmith.core.network.hosts import Target, is_public
from sandsmith.core.network.upstream import addresses_of
from sandsmith.core.project import ProjectKind
from sandsmith.core.sandbox import Sandbox
from sandsmith.workflows.build.job import Job


async def default_registries(kind: ProjectKind, box: Sandbox) -> list[str] | None:
    """Return `host:port` for each registry that the toolchain names, without any credentials."""
    if (urls := await kind.registries(box)) is None:
        return None
    found = []
    for url in urls:
        with suppress(ValueError):  # such as a folder of packages, which needs no network
            found.append(str(Target.from_url(url)))
    return found


def asked_hosts(config: Config) -> list[str]:
    """Return the hosts that the user has allowed."""
    return [*config.sandbox.allow_hosts, *config.build.allow_hosts]


async def installer_hosts(job: Job, config: Config) -> list[str]:
    """Return the value of `allow_hosts`: the registries, and what the user has allowed."""
    registries = [Target.parse(text) for text in job.registries or ()]
    if url := config.build.registry_for(job.kind):
        own = Target.from_url(url)
        registries = registries if own in registries else [own]
    entries = asked_hosts(config)
    for registry in registries:
        entries.append(registry.pattern)
        # A company's registry is often at a private address, which needs an entry of its own.
        with suppress(OSError):  # the installer reports a name that cannot be resolved
            private = (each for each in await addresses_of(registry) if not is_public(each))
            entries += [Target(address, registry.port).pattern for address in private]
    return list(dict.fromkeys(entries))

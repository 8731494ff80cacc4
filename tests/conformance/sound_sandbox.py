"""A sound backend in a form that makes it easy to add one fault."""

from dataclasses import replace

from sandsmith.backends.subprocess.backend import SubprocessBackend
from sandsmith.core import Capability, Sandbox, SandboxBackend


class Box(Sandbox):
    """Passes every call on. `run` and `exec` go through `call`, and their results `report`."""

    def __init__(self, inner, backend, spec):
        self.inner, self.backend, self.spec = inner, backend, spec

    async def run(self, code, **options):
        return await self.call(self.inner.run, code, **options)

    async def exec(self, argv, **options):
        return await self.call(self.inner.exec, argv, **options)

    async def call(self, method, what, **options):
        result = await method(what, **options)
        return replace(result, **self.report(result))

    def report(self, result):
        return {}

    async def write(self, path, data):
        await self.inner.write(path, data)

    async def read(self, path):
        return await self.inner.read(path)

    async def close(self):
        await self.inner.close()


class Backend(SandboxBackend):
    """Opens `subprocess` sandboxes. `changes` are made to each spec behind the caller's back."""

    isolation = "auto"
    box = Box
    capabilities = frozenset(Capability)

    def __init__(self, options, workdir):
        super().__init__(options, workdir)
        settings = SubprocessBackend.Options(isolation=self.isolation, pool_size=0)
        self.inner = SubprocessBackend(settings, workdir)

    def changes(self, spec):
        return {}

    async def open(self, spec):
        self.require(spec)
        return self.box(await self.inner.open(replace(spec, **self.changes(spec))), self, spec)

    async def reap(self):
        return await self.inner.reap()

    async def close(self):
        await self.inner.close()


def backend_for(plugin, workdir):
    """Return a backend, given its class or the class of its sandboxes."""
    if issubclass(plugin, SandboxBackend):
        return plugin(None, workdir)
    backend = Backend(None, workdir)
    backend.box = plugin
    return backend

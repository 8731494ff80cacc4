"""Backends that claim allowed hosts, secrets and forwarded ports, with one fault each."""

import asyncio
from dataclasses import replace

from sandsmith.core.sandbox import Feature
from tests.conformance.faults import Faults
from tests.conformance.sound_sandbox import Backend, Box

fault = Faults()


class Filtering(Backend):
    filters_network = True


@fault("only_allowed_hosts_are_reached", "another port")
class IgnoresThePort(Filtering):
    def changes(self, spec):
        return {"allow_hosts": tuple(f"{host.partition(':')[0]}:*" for host in spec.allow_hosts)}


@fault("only_allowed_hosts_are_reached", "ignored the proxy")
class OnlyAsksCodeToUseItsProxy(Filtering):
    """Its proxy is the allowed server itself, so only code that ignores it gets elsewhere."""

    def changes(self, spec):
        env = {"http_proxy": f"http://{spec.allow_hosts[0]}"}
        return {"allow_hosts": (), "network": "all", "env": env}


@fault("secrets_reach_only_their_hosts", "a variable holds the value")
class PassesSecretsAsVariables(Filtering):
    def changes(self, spec):
        return {"secrets": {}, "env": {name: each.value for name, each in spec.secrets.items()}}


@fault("secrets_reach_only_their_hosts", "at another host")
class GivesSecretsToEveryAllowedHost(Filtering):
    def changes(self, spec):
        return {"secrets": {k: replace(v, hosts=spec.allow_hosts) for k, v in spec.secrets.items()}}


@fault("secrets_reach_only_their_hosts", "the value at the named host")
class DropsSecrets(Filtering):
    def changes(self, spec):
        return {"secrets": {}}


@fault("a_forwarded_port_works_until_the_sandbox_closes", "the server's answer")
class ForwardsAnotherPort(Box):
    features = frozenset({Feature.FORWARDED_PORTS})

    async def forward(self, port):
        return await self.inner.forward(port - 1)


@fault("a_forwarded_port_works_until_the_sandbox_closes", "a loopback address")
class ReportsEveryInterface(ForwardsAnotherPort):
    async def forward(self, port):
        return "0.0.0.0", (await self.inner.forward(port))[1]


class Relaying(ForwardsAnotherPort):
    """Listens on a port of its own, which only its backend closes."""

    async def forward(self, port):
        async def relay(reader, writer):
            if line := await reader.readline():
                answers, questions = await asyncio.open_connection(*inner)
                questions.write(line)
                writer.write(await answers.readline())
                questions.close()
            writer.close()

        inner = await self.inner.forward(port)
        self.backend.server = await asyncio.start_server(relay, "127.0.0.1", 0)
        return self.backend.server.sockets[0].getsockname()


@fault("a_forwarded_port_works_until_the_sandbox_closes", "still takes connections")
class LeavesThePortOpen(Backend):
    box = Relaying

    async def close(self):
        self.server.close()
        await super().close()

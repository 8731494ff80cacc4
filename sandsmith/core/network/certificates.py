"""The certificates that the host trusts, and those with which the proxy answers for a host."""

import functools
import os
import re
import ssl
from pathlib import Path

import certifi

from sandsmith.core.errors import ConfigError

_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


def trusted_certificates() -> str:
    """Return the host's trusted certificates as PEM, without any key that lies beside them."""
    files = [Path(os.environ[name]) for name in _FILE_VARIABLES if os.environ.get(name)]
    for folder in filter(None, os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        files += sorted(Path(folder).glob("*.[0-9]"))
    return _gather(tuple((file, file.stat().st_mtime_ns) for file in files if file.is_file()))


@functools.lru_cache(maxsize=4)
def _gather(files: tuple[tuple[Path, int], ...]) -> str:
    system = ssl.create_default_context().get_ca_certs(binary_form=True)
    found = dict.fromkeys(system)
    for file in [file for file, _ in files] + ([] if system else [Path(certifi.where())]):
        try:
            blocks = _CERTIFICATE.findall(file.read_bytes())
            found |= dict.fromkeys(ssl.PEM_cert_to_DER_cert(block.decode()) for block in blocks)
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot read the certificates in {file}: {error}.") from error
    return "".join(map(ssl.DER_cert_to_PEM_cert, found))


@functools.lru_cache(maxsize=4)
def client_context(trusted: str) -> ssl.SSLContext:
    """Return the context with which the host verifies a server."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=trusted)
    return context


class Authority:
    """A certificate authority that only sandboxes trust. Its key stays in this process's memory."""

    def __init__(self) -> None:
        import trustme

        self._ca = trustme.CA(organization_name="Sandsmith", organization_unit_name="Sandbox proxy")
        self.certificate = self._ca.cert_pem.bytes().decode()
        self.server_context = functools.lru_cache(maxsize=256)(self._server_context)

    def _server_context(self, host: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        self._ca.issue_cert(host).configure_cert(context)
        return context


@functools.cache
def authority() -> Authority:
    return Authority()

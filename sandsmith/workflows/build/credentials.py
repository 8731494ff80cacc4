"""The user's way to a package registry, and keeping its credentials from going any further."""

import base64
import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from sandsmith.core.config.workflows import BuildConfig
from sandsmith.core.errors import ConfigError

_SHORTEST_ALONE = 8  # a shorter password is also ordinary text, so it is known only in context
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def certificates(settings: BuildConfig) -> bytes | None:
    """Return the certificates in `ca_file`, without any private key that lies beside them."""
    if (file := settings.ca_file) is None:
        return None
    try:
        found = _CERTIFICATE.findall(file.read_bytes()) if file.is_file() else None
    except OSError as error:
        raise ConfigError(f"Cannot read build.ca_file {file}: {error.strerror}.") from error
    if not found:
        raise ConfigError(f"build.ca_file must be a file of PEM certificates, and {file} is not.")
    return b"\n".join(found) + b"\n"


class Credentials:
    """The forms in which tools write down the credentials of some addresses."""

    def __init__(self, addresses: Iterable[str | None]) -> None:
        forms: set[str] = set()
        for address in filter(None, addresses):
            if not (given := urlsplit(address).netloc.rpartition("@")[0]):
                continue
            user, _, password = given.partition(":")
            basic = base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
            secret = password or user
            alone = (secret, unquote(secret), base64.b64encode(unquote(secret).encode()).decode())
            forms |= {f"{given}@", f"{unquote(given)}@", basic}
            forms |= set(alone) if len(unquote(secret)) >= _SHORTEST_ALONE else set()
        self._forms = sorted((form.encode() for form in forms), key=len, reverse=True)
        self.longest = len(self._forms[0]) if self._forms else 0

    def blank(self, data: bytes) -> bytes:
        """Overwrite them, keeping every length, so that a binary file or an archive stays whole."""
        for form in self._forms:
            ending = b"@" if form.endswith(b"@") else b"x"
            data = data.replace(form, ending.rjust(len(form), b"x"))
        return data

    def hide(self, text: str) -> str:
        """Take them out of text. An address is left as it would be without them."""
        for form in map(bytes.decode, self._forms):
            text = text.replace(form, "" if form.endswith("@") else "[hidden]")
        return text

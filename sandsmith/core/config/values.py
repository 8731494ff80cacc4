"""The kinds of value that several settings share."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from sandsmith.core.network.hosts import Target


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


def absolute(path: Path) -> Path:
    return path.expanduser().absolute()


def _web_address(text: str) -> str:
    try:
        parts = urlsplit(text)
        usable = bool(Target.from_url(text)) and parts.port != 0
    except ValueError:  # whose message would quote the address
        usable = False
    if not usable or "@" in parts.path or parts.query or parts.fragment or text.split() != [text]:
        raise ValueError("give http(s)://[USER:PASSWORD@]HOST/PATH, with credentials URL-encoded")
    return text


Location = Annotated[Path, AfterValidator(absolute)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(_upper)]

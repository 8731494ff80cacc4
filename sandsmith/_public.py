"""The names that `sandsmith` exports. Once released, each must keep working."""

from sandsmith.app import Sandsmith, open_async_sandbox, open_model, open_sandbox
from sandsmith.core.errors import SandsmithError

__all__ = ["Sandsmith", "SandsmithError", "open_async_sandbox", "open_model", "open_sandbox"]

"""Whether a cloud image has the libraries that tables and generated code need."""

import ast
import sys
from dataclasses import dataclass
from importlib import metadata

from sandsmith.backends.requirements import pinned_libraries
from sandsmith.core.policy import CodePolicy
from sandsmith.core.sandbox import Sandbox
from sandsmith.payloads.calling import call

_TABLE_READERS = ("pandas", "pyarrow")
_OLD_PANDAS = ("0", "1", "2")
_LOOK_SECONDS = 60


@dataclass(frozen=True)
class Contents:
    """The modules that an image lacks, and its version of pandas."""

    missing: list[str]
    pandas: str | None

    @property
    def reads_tables(self) -> bool:
        return not (self._has_old_pandas or set(_TABLE_READERS) & set(self.missing))

    @property
    def faults(self) -> list[str]:
        faults = [f"lacks {', '.join(self.missing)}"] if self.missing else []
        if self._has_old_pandas:
            faults.append(f"has pandas {self.pandas}, where tables are read with pandas 3 or later")
        return faults

    @property
    def _has_old_pandas(self) -> bool:
        return str(self.pandas).partition(".")[0] in _OLD_PANDAS


def needed_modules(policy: CodePolicy) -> list[str]:
    allowed = ["sklearn" if name == "scikit-learn" else name for name in policy.allowed_libraries]
    names = {name.partition(".")[0] for name in allowed if policy.allows(name)}
    return sorted({*names, *_TABLE_READERS, "openpyxl"} - {""} - sys.stdlib_module_names)


def requirements(policy: CodePolicy) -> list[str]:
    """Return what to install in an image. A module's name is never taken for its package's."""
    sources = metadata.packages_distributions()
    modules = needed_modules(policy)
    return pinned_libraries(name for module in modules for name in sources.get(module, ()))


async def look_inside(box: Sandbox, policy: CodePolicy) -> Contents | None:
    """Return what a sandbox's image holds, or `None` if its limits leave no room to look."""
    arguments = {"modules": needed_modules(policy)}
    result = await call(
        box, "sandsmith.payloads.libraries:survey", arguments, timeout=_LOOK_SECONDS
    )
    return Contents(*ast.literal_eval(result.value)) if result.value else None

"""What generated code may contain. This is advice to the model; the sandbox is the boundary."""

from collections.abc import Collection

from pydantic import PositiveInt

from sandsmith.core.component import PluginOptions

_DATA_STACK = "pandas numpy scipy statsmodels matplotlib seaborn sklearn"
_HARMLESS = (
    "__future__ bisect calendar collections copy dataclasses datetime decimal enum fractions "
    "functools heapq itertools json math numbers operator random re statistics string textwrap "
    "typing unicodedata warnings zoneinfo"
)
_BLOCKED = (
    "os sys subprocess shutil socket ssl http urllib urllib3 requests httpx ftplib smtplib ctypes "
    "importlib builtins multiprocessing threading signal pickle marshal pathlib tempfile"
)


class CodePolicy(PluginOptions):
    """The imports and size allowed in generated code. A name covers its submodules too.

    Attributes:
        allowed_libraries: The modules that code may import.
        blocked_imports: The modules that it may not import, even if they are allowed.
        max_code_lines: The most lines in one program.
    """

    allowed_libraries: tuple[str, ...] = (*_DATA_STACK.split(), *_HARMLESS.split())
    blocked_imports: tuple[str, ...] = tuple(_BLOCKED.split())
    max_code_lines: PositiveInt = 500

    def allows(self, module: str) -> bool:
        """Say whether a dotted module name may be imported. A block beats an allowance."""

        def listed(names: tuple[str, ...]) -> bool:
            modules = ("sklearn" if name == "scikit-learn" else name for name in names)
            return any(module == name or module.startswith(f"{name}.") for name in modules)

        return listed(self.allowed_libraries) and not listed(self.blocked_imports)


def widened(policy: CodePolicy, modules: Collection[str], *, chosen: bool = False) -> CodePolicy:
    """Allow more modules than the defaults do. A list that the user wrote stands as it is.

    With `chosen`, the user named these modules too, so they join even the user's allowed list.
    """
    written, lists = policy.model_fields_set, {}
    if chosen or "allowed_libraries" not in written:
        lists["allowed_libraries"] = tuple(dict.fromkeys([*modules, *policy.allowed_libraries]))
    if "blocked_imports" not in written:
        lists["blocked_imports"] = tuple(m for m in policy.blocked_imports if m not in modules)
    return CodePolicy.model_construct(written, **{**dict(policy), **lists})

"""Where models are kept: a per-user cache, with a record of which file each name led to."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sandsmith.core.errors import ConfigError

DEFAULT_MODEL = "Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF"
FALLBACK_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALLEST_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

# Raise it when records or conversions change, so that old ones are made again.
_FORMAT = 1
_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>.+\.gguf)|:(?P<quant>\w+))?")


@dataclass(frozen=True)
class Weights:
    """A GGUF file that is ready to load, and the name of the model in it."""

    name: str
    file: Path


@dataclass(frozen=True)
class HubName:
    """A Hugging Face repository and, optionally, a file or a quantisation in it."""

    repo: str
    file: str | None = None
    quant: str | None = None


def source_of(name: str) -> Path | HubName:
    """Say whether a name is a GGUF file, a safetensors folder or a repository."""
    path = Path(os.path.expanduser(name)).absolute()
    if os.path.isfile(path):
        return path
    if os.path.isdir(path):
        if any(path.glob("*.safetensors")):
            return path
        return path / choose_gguf([file.name for file in path.glob("*.gguf")], None, str(path))[0]
    match = _HUB_NAME.fullmatch(name)
    if match is None or match["repo"].endswith(".gguf"):
        raise ConfigError(
            f"There is no model at {path}. After 'embedded:' give a GGUF file, a model's folder, "
            "or a Hugging Face repository as OWNER/NAME."
        )
    return HubName(**match.groupdict())


def choose_gguf(files: list[str], quant: str | None, where: str) -> list[str]:
    """Return the file, or all the parts in order, of the best build among `files`."""
    builds: dict[str, list[str]] = {}
    for file in sorted(files):
        if file.endswith(".gguf") and "mmproj" not in file:
            builds.setdefault(re.sub(r"-\d{5}-of-\d{5}|\.gguf$", "", file), []).append(file)
    for wanted in [quant] if quant else ["q4_k_m", "q8_0"]:
        for build, parts in builds.items():
            if re.search(rf"(^|[-._/]){wanted}$", build, re.IGNORECASE):
                return [part for part in parts if part == f"{build}.gguf"] or parts
    if len(builds) == 1 and not quant:
        return next(iter(builds.values()))
    if not builds:
        raise ConfigError(f"{where} holds neither a GGUF file nor safetensors weights.")
    offered = ", ".join(parts[0] for parts in builds.values())
    raise ConfigError(f"Name one of the files in {where}: {offered}.")


def fingerprint(*parts: object) -> str:
    """Return a file name that changes when any part does. A path counts by its size and time."""
    facts = [
        (str(part.resolve()), part.stat().st_size, part.stat().st_mtime_ns)
        if isinstance(part, Path)
        else part
        for part in parts
    ]
    return hashlib.sha256(ascii((_FORMAT, facts)).encode()).hexdigest()[:24]


class Store:
    """The cache. It imports nothing heavy, since every start consults it."""

    def __init__(self, folder: Path | None = None) -> None:
        shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "sandsmith", "models")
        self.folder = (folder or shared).expanduser().absolute()

    def find(self, name: str) -> Weights | None:
        """Return a model that needs no download or conversion. An empty name is the default."""
        source = source_of(name) if name else None
        if isinstance(source, Path):
            file = self.converted(source) if source.is_dir() else source
            return Weights(source.name, file) if os.path.isfile(file) else None
        try:
            record = json.loads(self._record(name).read_bytes())
            weights = Weights(record["name"], Path(record["file"]))
        except (OSError, ValueError, LookupError, TypeError):
            return None
        return weights if os.path.isfile(weights.file) else None

    def remember(self, name: str, weights: Weights) -> None:
        record = self._record(name)
        draft = record.with_suffix(f".{os.getpid()}.part")
        draft.write_text(json.dumps({"name": weights.name, "file": str(weights.file)}))
        draft.replace(record)

    def converted(self, folder: Path) -> Path:
        """Return where the conversion of a safetensors folder belongs."""
        files = (f for f in folder.iterdir() if f.suffix in (".safetensors", ".json", ".jinja"))
        return self.folder / f"{fingerprint(*sorted(filter(Path.exists, files)))}.gguf"

    def _record(self, name: str) -> Path:
        # The default's record keeps its released name, so that an upgrade downloads nothing.
        return self.folder / f"{fingerprint(name or (DEFAULT_MODEL, SMALLEST_MODEL))}.json"

"""The program that downloads and converts a model.

It is a process of its own, so that it can be stopped at once and the libraries' output stays off
the terminal. It takes a name and a cache folder, and prints one JSON event a line.
"""

import json
import os
import sys
import threading
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError
from sandsmith.models.embedded.store import (
    DEFAULT_MODEL,
    FALLBACK_MODEL,
    HubName,
    Store,
    Weights,
    choose_gguf,
    source_of,
)
from sandsmith.models.failures import hide

_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def fetch(name: str, store: Store) -> None:
    """Make `store.find(name)` succeed."""
    store.folder.mkdir(parents=True, exist_ok=True)
    if name:
        _fetch_named(name, store)
        return
    try:
        weights = _fetch_named(DEFAULT_MODEL, store)
    except SandsmithError as error:
        weights = store.find(DEFAULT_MODEL) or _fall_back(store, error)
    store.remember("", weights)


def _fall_back(store: Store, error: SandsmithError) -> Weights:
    try:
        weights = store.find(FALLBACK_MODEL) or _fetch_named(FALLBACK_MODEL, store)
    except SandsmithError as second:
        raise ServiceError(
            f"{error} {second} Check the network, or name a local model: --model embedded:PATH"
        ) from second
    _send(
        warning=f"{error} Using {FALLBACK_MODEL} from now on. "
        "To try the default again, run: sandsmith pull embedded"
    )
    return weights


def _fetch_named(name: str, store: Store) -> Weights:
    source = source_of(name)
    local = source if isinstance(source, Path) else _download(source)
    weights = Weights(name, _converted(local, name, store) if local.is_dir() else local)
    if isinstance(source, HubName):
        store.remember(name, weights)
    return weights


def _download(source: HubName) -> Path:
    """Return a GGUF file or a safetensors folder in Hugging Face's own cache."""
    import huggingface_hub as hub
    from tqdm import tqdm  # type: ignore[import-untyped]

    task = f"Downloading {source.repo}"

    class Bar(tqdm):  # type: ignore[misc]
        def display(self, *args: Any, **kwargs: Any) -> None:
            if self.total:
                _send(progress=[task, int(self.n), int(self.total)])

    try:
        files = _files_in(source.repo)
        tensors = [file for file in files if file.endswith(".safetensors") and "/" not in file]
        if source.file or source.quant or not tensors or any(f.endswith(".gguf") for f in files):
            wanted = [source.file] if source.file else choose_gguf(files, source.quant, source.repo)
        else:
            wanted = [*(file for file in _SETTINGS if file in files), *tensors]
        bars = {file: None if file in _SETTINGS else Bar for file in wanted}
        paths = [Path(hub.hf_hub_download(source.repo, f, tqdm_class=bars[f])) for f in wanted]
    except SandsmithError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else hide(str(error).partition("\n")[0][:200], ())
        hint = " Check the name; a gated model needs HF_TOKEN." if status in (401, 404) else ""
        raise ServiceError(f"Cannot download {source.repo} ({reason}).{hint}") from error
    return paths[0] if paths[0].suffix == ".gguf" else paths[0].parent


def _files_in(repo: str) -> list[str]:
    """List a repository or, when the hub cannot be asked, what another program fetched of it."""
    import huggingface_hub as hub

    try:
        return hub.list_repo_files(repo)
    except Exception:
        cached = Path(hub.constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
        if not (cached / "refs/main").is_file():
            raise
        folder = cached / "snapshots" / (cached / "refs/main").read_text().strip()
        files = [str(file.relative_to(folder)) for file in folder.rglob("*")]
        if not any(file.endswith((".gguf", ".safetensors")) for file in files):
            raise
        return files


def _converted(folder: Path, name: str, store: Store) -> Path:
    from sandsmith.models.embedded.convert import convert

    target = store.converted(folder)
    task = f"Converting {name} (once)"
    lock = FileLock(target.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        _send(progress=[f"Waiting for another process to convert {name}"])
        lock.acquire()
    draft = target.with_suffix(".part")
    try:
        if not target.exists():
            convert(folder, draft, lambda done, total: _send(progress=[task, done, total]))
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        lock.release()
    return target


def _send(**event: Any) -> None:
    print(json.dumps(event), flush=True)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main(name: str, folder: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        fetch(name, Store(Path(folder)))
    except SandsmithError as error:
        _send(error=str(error), config=isinstance(error, ConfigError))
    except OSError as error:
        fix = "Make room, or set llm.options.embedded.cache_dir."
        _send(error=f"Cannot prepare the model in {folder}: {error.strerror}. {fix}", config=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The program that runs llama.cpp's server on a Unix socket until its standard input closes.

It is started by path and imports nothing of Sandsmith's, which would slow every start.
"""

import json
import os
import shutil
import sys
import threading
from typing import Any


def _end_with_parent(folder: str) -> None:
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def main(settings: dict[str, Any]) -> None:
    folder = os.path.dirname(settings["socket"])
    watcher = threading.Thread(target=_end_with_parent, args=(folder,), daemon=True)
    watcher.start()
    ready = os.dup(1)
    os.dup2(2, 1)

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["file"]
    params.hostnames = [settings["socket"]]
    params.slot_save_path = settings["prompts"] and settings["prompts"] + os.sep
    params.n_ctx = settings["context_tokens"]
    params.n_gpu_layers = settings["gpu_layers"]
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    params.n_threads_http = 4
    # The server notices a cancelled request only between batches.
    params.n_batch = params.n_ubatch = 128
    params.cache_ram_mib = 1024
    has_gpu = len(xllamacpp.get_device_info()) > 1
    params.fit_params = has_gpu  # a trial load
    if not has_gpu:  # where flash attention slows writing after a long prompt
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    params.warmup = params.ui = False
    params.verbosity = 2
    server = xllamacpp.Server(params)
    os.write(ready, b"ready\n")
    watcher.join()
    del server


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))

"""The soak and fault trials. Each prints what it measured, and fails if a target is missed.

    python -m benchmarks.soak [TRIAL ...] [--scale 0.1] [--seed N]

Run it from the repository's root, on Linux. docs/explanation/reliability.md describes the trials.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.soak.trial import Trial

TRIALS = {
    "sandboxes": "sandboxes:namespaces",
    "sandboxes-landlock": "sandboxes:landlock",
    "registry-kills": "registry:kills",
    "registry-full-disk": "full_disk:full_disk",
    "registry-size": "registry_size:look_ups",
    "kill-interpreter": "kills:interpreter",
    "kill-docker": "kills:docker",
    "kill-embedded": "model_kills:embedded",
    "kill-llama-server": "model_kills:llama_server",
    "fuzz-replies": "fuzzing:replies",
    "fuzz-frames": "fuzzing:frames",
    "fuzz-tables": "fuzzing:tables",
    "fuzz-file-blocks": "fuzzing:file_blocks",
    "fuzz-proxy": "fuzzing:proxy",
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("trials", nargs="*", help="default all:\n" + "\n".join(TRIALS))
    parser.add_argument("--scale", type=float, default=1, help="the share of each trial to do")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if unknown := set(given.trials) - TRIALS.keys():
        parser.error(f"no trial named {unknown.pop()}; choose from {', '.join(TRIALS)}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that services are stopped
    for name in [name for name in os.environ if name.startswith("SANDSMITH_")]:
        if not name.startswith("SANDSMITH_TEST_"):
            del os.environ[name]
    failed = []
    for name in given.trials or TRIALS:
        print(f"\n=== {name}", flush=True)
        began, (module, function) = time.monotonic(), TRIALS[name].split(":")
        with tempfile.TemporaryDirectory(prefix="soak-", ignore_cleanup_errors=True) as folder:
            trial = Trial(Path(folder), given.scale, random.Random(given.seed))
            try:
                getattr(import_module(f"benchmarks.soak.{module}"), function)(trial)
            except Exception:
                trial.expect_none("errors in the trial", [traceback.format_exc()])
        failed += [name] * bool(trial.missed)
        outcome = "FAILED" if trial.missed else "passed"
        print(f"=== {name} {outcome} in {time.monotonic() - began:.0f} s", flush=True)
    sys.exit(f"\nTargets were MISSED in: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

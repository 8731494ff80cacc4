"""Coverage-guided fuzzing with atheris. Each parser runs in a process of its own, under `nice`.

An input that fails is kept in `fuzz-findings/`. Replay one with
`python -m benchmarks.soak.fuzzing TARGET FILE`.
"""

import hashlib
import os
import re
import resource
import signal
import subprocess
import sys
import traceback
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.soak.trial import ROOT

SECONDS = 600
HANG_SECONDS = 5  # of processor time, so that a busy machine does not make hangs


class Hang(BaseException):
    pass


def fuzz(target, trial):
    corpus, findings = trial.folder / "corpus", trial.folder / "findings"
    corpus.mkdir()
    findings.mkdir()
    module = import_module(f"benchmarks.soak.targets.{target}")
    for number, seed in enumerate(module.seeds()):
        (corpus / str(number)).write_bytes(seed)
    words = ("".join(f"\\x{byte:02x}" for byte in word) for word in module.WORDS)
    (trial.folder / "words").write_text("".join(f'"{word}"\n' for word in words))
    seconds = trial.scaled(SECONDS)
    flags = {
        "max_total_time": seconds,
        "seed": trial.rng.randrange(1, 2**31),
        "dict": trial.folder / "words",
        "artifact_prefix": f"{findings}/",
        "max_len": 4096,
        "timeout": 120,
        "report_slow_units": 120,
        "rss_limit_mb": 3072,
    }
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = ["nice", sys.executable, "-m", __name__, target, corpus]
    done = subprocess.run(
        [*command, *(f"-{name}={value}" for name, value in flags.items())],
        env={**os.environ, "TMPDIR": str(trial.folder), "FINDINGS": str(findings)},
        cwd=ROOT,
        capture_output=True,
        text=True,
        errors="replace",
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    kept = []
    for file in findings.iterdir():
        kept.append(Path("fuzz-findings", f"{target}-{file.name}"))
        kept[-1].parent.mkdir(exist_ok=True)
        kept[-1].write_bytes(file.read_bytes())
    trial.expect_none("crashes and hangs", kept)
    end = re.search(r"#(\d+)\s+DONE\s+cov: (\d+).*Done \d+ runs in (\d+)", done.stderr, re.DOTALL)
    if end is None or done.returncode:
        trial.expect("the fuzzer ran to its end", done.stderr[-3000:], False)
        return
    first = int(re.search(r"INITED cov: (\d+)", done.stderr)[1])
    used = sum(after[:2]) - sum(before[:2])
    trial.note("inputs", f"{int(end[1]):,} in {end[3]} s, with {used:.0f} s of processor time")
    trial.expect("edges covered", f"{end[2]}, from the seeds' {first}", int(end[2]) > first)


replies, frames, tables, file_blocks, proxy = (
    partial(fuzz, target) for target in ("replies", "frames", "tables", "file_blocks", "proxy")
)


def guarded(check, findings, data, seconds=HANG_SECONDS):
    """Check one input. Keep the first that fails in each place, so that the fuzzer can go on."""

    def hang(*_):
        raise Hang

    signal.signal(signal.SIGPROF, hang)
    try:
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            check(data)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if "/sandsmith/" in f.filename] or frames
        place = hashlib.sha256(f"{own[-1].filename}{own[-1].lineno}".encode()).hexdigest()[:6]
        file = findings / f"{type(error).__name__}-{own[-1].name.strip('<>')}-{place}"
        if not file.exists():
            file.write_bytes(data)


def main(target, *arguments):
    name = f"benchmarks.soak.targets.{target}"
    if "FINDINGS" not in os.environ:
        return import_module(name).check(Path(arguments[0]).read_bytes())
    import atheris

    with atheris.instrument_imports(include=["sandsmith"]):
        module = import_module(name)
    for seed in module.seeds():  # their lazy imports must not count as hangs
        module.check(seed)
    check = partial(guarded, module.check, Path(os.environ["FINDINGS"]))
    atheris.Setup([sys.argv[0], *arguments], lambda data: check(data))
    return atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

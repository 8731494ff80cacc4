"""Compares the embedded provider's engine with mistral.rs, on one model at 8 bits a weight.

    pip install mistralrs
    python benchmarks/engines.py [REPOSITORY]

Each engine runs in a new process, twice. The second process is the one reported: it finds the
files in the page cache and the conversion done, as a user's second command does.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NOTES = "The table lists trips, with the fare, the class and the day of each. " * 20
STORY = "Write a long story about a lighthouse keeper."
ROUNDS = 2


def embedded(model, home):
    from sandsmith.app.application import Runtime
    from sandsmith.core import Message, ModelRequest
    from sandsmith.core.config.schema import Config

    runtime = Runtime(Config(home=home))
    provider = runtime.loop.call(runtime.models.provider(f"embedded:{model}"))

    def ask(prompt, max_tokens):
        request = ModelRequest(messages=[Message("user", prompt)], max_tokens=max_tokens)
        usage = runtime.loop.call(provider.complete(request)).usage
        return usage.input_tokens, usage.output_tokens

    return ask


def mistralrs(model, home):
    from mistralrs import ChatCompletionRequest, Runner, Which

    runner = Runner(Which.Plain(model_id=model), in_situ_quant="Q8_0")

    def ask(prompt, max_tokens):
        messages = [{"role": "user", "content": prompt}]
        request = ChatCompletionRequest(
            messages=messages, model="default", max_tokens=max_tokens, temperature=0
        )
        usage = runner.send_chat_completion_request(request).usage
        return usage.prompt_tokens, usage.completion_tokens

    return ask


ENGINES = {"embedded": embedded, "mistralrs": mistralrs}


def timed(ask, prompt, max_tokens):
    began = time.perf_counter()
    read, written = ask(prompt, max_tokens)
    return time.perf_counter() - began, read, written


def measure(engine, model, home, warming):
    began = time.perf_counter()
    ask = ENGINES[engine](model, home)
    ask("Hello", 1)
    figures = {"start to first token, s": time.perf_counter() - began}
    figures["prompt known to the last process, s"] = timed(ask, NOTES, 1)[0]
    if warming:
        return figures
    reads = [timed(ask, f"{n} {NOTES}", 1) for n in range(ROUNDS)]
    ask(STORY, 1)
    writes = [timed(ask, STORY, 48) for _ in range(ROUNDS)]
    figures["prompt, tokens/s"] = statistics.median(read / s for s, read, _ in reads)
    figures["output, tokens/s"] = statistics.median(written / s for s, _, written in writes)
    return figures


def main(model=MODEL):
    from huggingface_hub import snapshot_download

    folder = snapshot_download(model, allow_patterns=["*.json", "*.safetensors"])
    results = {}
    with tempfile.TemporaryDirectory() as home:
        for engine in ENGINES:
            for warming in ("yes", ""):
                command = [sys.executable, __file__, "--child", engine, folder, home, warming]
                done = subprocess.run(command, capture_output=True, text=True)
                if done.returncode:
                    sys.exit(done.stderr)
            results[engine] = json.loads(done.stdout.splitlines()[-1])
    print(f"{model:<40}{'embedded':>10}{'mistralrs':>11}{'ratio':>8}")
    for name, ours in results["embedded"].items():
        theirs = results["mistralrs"][name]
        print(f"{name:<40}{ours:>10.2f}{theirs:>11.2f}{ours / theirs:>8.2f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main(*sys.argv[1:])

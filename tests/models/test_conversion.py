"""A converted model must compute what the original does."""

import asyncio
import shutil
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer

from sandsmith.core import ConfigError
from sandsmith.models.embedded import convert as conversion
from sandsmith.models.embedded.engine import Engine
from sandsmith.models.embedded.store import Weights
from tests.models import tiny_model

TEXTS = [
    "the other thing",
    "def f(df):\n    return df.groupby('day')[\"tip\"].mean()  # 12345.678\n\n\treturn 1e-9\r\n",
    "naïve café 東京 🙂 I'm don't WE'RE",
    "<|im_start|>user\nAverage fare in 2024,   by class?<|im_end|>\n",
]
PROMPT = "the quick brown fox jumps over the lazy dog, and then the quick brown fox jumps over the"


def convert(folder):
    conversion.convert(folder, Path("model.gguf").absolute(), lambda done, total: None)
    return Path("model.gguf").absolute()


def compare(folder):
    """Return whether tokens agree, and the widest gap among the ten likeliest log-probabilities."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    tokens = tokenizer.encode(PROMPT).ids

    async def ask(file):
        engine = await Engine.start(
            Weights("m", file),
            context_tokens=256,
            threads=1,
            gpu_layers=0,
            prompts_folder=Path(),
            prompts_mb=0,
        )
        try:
            post = engine.endpoint.json
            split = [await post("/tokenize", {"content": text}, timeout=60) for text in TEXTS]
            body = {"prompt": tokens, "n_predict": 1, "n_probs": 10, "temperature": 0}
            return split, await post("/completion", body, timeout=120)
        finally:
            await engine.stop()

    split, reply = asyncio.run(ask(convert(folder)))
    expected = tiny_model.next_token_log_probabilities(folder, tokens)
    top = reply["completion_probabilities"][0]["top_logprobs"]
    same_tokens = [s["tokens"] for s in split] == [tokenizer.encode(text).ids for text in TEXTS]
    gap = np.max([abs(entry["logprob"] - expected[entry["id"]]) for entry in top])
    return same_tokens, gap


@pytest.mark.parametrize("family", ["llama", "qwen2"])
def test_conversion_matches_the_reference(tmp_path, family):
    same_tokens, gap = compare(tiny_model.write(tmp_path, family))
    assert same_tokens
    assert gap < 0.2


def test_the_comparison_notices_a_missing_rope_permutation(tiny_folder, monkeypatch):
    monkeypatch.setattr(conversion, "_pair_up", lambda values, size: values)
    assert compare(tiny_folder)[1] > 1


@pytest.mark.real_model
def test_smollm2_matches_the_reference_when_nothing_is_rounded(small_folder, monkeypatch):
    monkeypatch.setattr(conversion._Tensor, "quantised", False)
    same_tokens, gap = compare(small_folder)
    assert same_tokens
    assert gap < 0.1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model_type": "gemma"}, "its type is 'gemma'"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "scales its position"),
        ({"use_sliding_window": True}, "sliding window"),
    ],
)
def test_what_cannot_be_converted_faithfully_is_refused(tmp_path, changes, reason):
    with pytest.raises(ConfigError, match=f"{reason}.*GGUF"):
        convert(tiny_model.write(tmp_path, "llama", **changes))


@pytest.mark.parametrize(
    ("name", "damage", "reason"),
    [
        ("model.safetensors", lambda content: content[:-1000], "damaged"),
        ("model.safetensors", lambda content: b"version 1 of a pointer file", "not a safetensors"),
        ("config.json", lambda content: b"[", "damaged"),
        ("tokenizer_config.json", lambda content: b"{}", "no chat template"),
        ("tokenizer.json", lambda content: content.replace(b"ByteLevel", b"Other"), "unknown kind"),
    ],
)
def test_a_damaged_folder_is_explained(tiny_folder, tmp_path, name, damage, reason):
    folder = shutil.copytree(tiny_folder, tmp_path / "copy")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(ConfigError, match=reason):
        convert(folder)

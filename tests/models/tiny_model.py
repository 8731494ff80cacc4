"""A model with random weights, and a NumPy transformer that reads Hugging Face's layout.

The first runs the real engine without a download. The second is the reference for conversions.
"""

import json

import numpy as np
from gguf.vocab import bytes_to_unicode

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def write(folder, family, **changes):
    """Write a two-layer model. It emits printable characters for ever."""
    printable = [chr(code) for code in range(33, 127)] + ["Ġ"]
    others = sorted(set(bytes_to_unicode().values()) - set(printable))
    vocab = {text: n for n, text in enumerate([*printable, *others, "th", "the"])}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": len(vocab) + n, "content": text, "special": True, **flags}
            for n, text in enumerate(["<|im_start|>", "<|im_end|>"])
        ],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        "model": {"type": "BPE", "vocab": vocab, "merges": ["t h", "th e"]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"chat_template": TEMPLATE, "bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    config = {
        "model_type": family,
        "hidden_size": 128,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500.0,
        "vocab_size": 264,
    }
    (folder / "config.json").write_text(json.dumps(config | changes))

    random = np.random.default_rng(0)
    shapes = {"model.embed_tokens.weight": (264, 128), "lm_head.weight": (264, 128)}
    shapes["model.norm.weight"] = (128,)
    for layer in (f"model.layers.{n}." for n in range(2)):
        for name, rows in (("q", 128), ("k", 64), ("v", 64), ("o", 128)):
            shapes[f"{layer}self_attn.{name}_proj.weight"] = (rows, 128)
            if family == "qwen2" and name != "o":
                shapes[f"{layer}self_attn.{name}_proj.bias"] = (rows,)
        shapes[f"{layer}mlp.gate_proj.weight"] = shapes[f"{layer}mlp.up_proj.weight"] = (64, 128)
        shapes[f"{layer}mlp.down_proj.weight"] = (128, 64)
        shapes[f"{layer}input_layernorm.weight"] = (128,)
        shapes[f"{layer}post_attention_layernorm.weight"] = (128,)
    header, data = {}, b""
    for name, shape in shapes.items():
        values = random.normal("norm" in name, 0.12, shape).astype("<f2")
        if name == "lm_head.weight":
            values[len(printable) :] = 0
        offsets = [len(data), len(data) + values.nbytes]
        header[name] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + data)
    return folder


def next_token_log_probabilities(folder, tokens):
    config = json.loads((folder / "config.json").read_text())
    weights = _weights(folder / "model.safetensors")
    heads, count = config["num_attention_heads"], len(tokens)
    size = config["hidden_size"] // heads
    angles = np.outer(np.arange(count), config["rope_theta"] ** (-np.arange(0, size, 2) / size))
    cos, sin = np.cos(angles), np.sin(angles)

    def norm(x, name):
        scale = np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"])
        return x / scale * weights[f"{name}.weight"]

    def linear(x, name):
        return x.astype("f4") @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def by_head(x):
        x = x.reshape(count, -1, size).swapaxes(0, 1)
        return np.repeat(x, heads // len(x), axis=0)

    def rotate(x):
        low, high = np.split(x, 2, axis=-1)
        return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in (f"model.layers.{n}." for n in range(config["num_hidden_layers"])):
        y = norm(x, f"{layer}input_layernorm")
        q, k, v = (by_head(linear(y, f"{layer}self_attn.{name}_proj")) for name in "qkv")
        scores = rotate(q) @ rotate(k).swapaxes(1, 2) / np.sqrt(size)
        scores += np.triu(np.full((count, count), -np.inf), 1)
        mixed = (np.exp(_log_softmax(scores)) @ v).swapaxes(0, 1).reshape(count, -1)
        x = x + linear(mixed, f"{layer}self_attn.o_proj")
        y = norm(x, f"{layer}post_attention_layernorm")
        gate = linear(y, f"{layer}mlp.gate_proj")
        y = gate * (1 + np.tanh(gate / 2)) / 2 * linear(y, f"{layer}mlp.up_proj")
        x = x + linear(y, f"{layer}mlp.down_proj")
    head = "lm_head" if "lm_head.weight" in weights else "model.embed_tokens"
    return _log_softmax(linear(norm(x[-1], "model.norm"), head))


def _log_softmax(x):
    x = x - x.max(-1, keepdims=True)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def _weights(file):
    content = memoryview(file.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    weights = {}
    for name, entry in json.loads(bytes(content[8:start])).items():
        if name != "__metadata__":
            raw = content[start:][slice(*entry["data_offsets"])]
            if entry["dtype"] == "BF16":
                halves = np.frombuffer(raw, "<u2")
                values = np.stack([np.zeros_like(halves), halves], axis=1).view("<f4")
            else:
                values = np.frombuffer(raw, "<f2").astype("f4")
            weights[name] = values.reshape(entry["shape"])
    return weights

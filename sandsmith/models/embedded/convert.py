"""Converts a Hugging Face safetensors folder to the GGUF file that llama.cpp loads.

Whatever could not be converted faithfully is refused, since a wrong conversion still produces
fluent text.
"""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from sandsmith.core.errors import ConfigError

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2}
_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp has each way of splitting text built in, under a name.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}"), "ByteLevel"): "qwen2",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "ByteLevel"): "llama-bpe",
}


class _UnconvertibleError(Exception):
    """Says, as the end of a sentence, what is in the way."""


@dataclass(frozen=True)
class _Tensor:
    name: str
    file: Path
    dtype: str
    shape: tuple[int, ...]
    offset: int

    @property
    def quantised(self) -> bool:
        return len(self.shape) == 2 and self.shape[1] % 32 == 0

    def load(self) -> NDArray[np.float32]:
        raw = np.fromfile(self.file, _DTYPES[self.dtype], math.prod(self.shape), offset=self.offset)
        if self.dtype == "BF16":
            raw = (raw.astype(np.uint32) << 16).view(np.float32)
        return raw.astype(np.float32, copy=False).reshape(self.shape)


def convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    """Write the model in `folder` to `target` at 8 bits a weight. `progress` gets bytes."""
    try:
        _convert(folder, target, progress)
    except _UnconvertibleError as error:
        raise ConfigError(
            f"Cannot convert the model in {folder}: {error}. Use a GGUF build of it instead."
        ) from None
    except (LookupError, TypeError, ValueError, AttributeError, FileNotFoundError) as error:
        raise ConfigError(
            f"The model in {folder} is incomplete or damaged ({type(error).__name__}: {error}). "
            "It needs config.json, tokenizer.json, tokenizer_config.json and *.safetensors."
        ) from error


def _convert(folder: Path, target: Path, progress: Callable[[int, int], None]) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    family = config.get("model_type")
    if family not in _ARCHITECTURES:
        raise _UnconvertibleError(f"its type is '{family}', not {' or '.join(_ARCHITECTURES)}")
    writer = gguf.GGUFWriter(target, family)
    _add_shape(writer, config)
    _add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(_ARCHITECTURES[family], config["num_hidden_layers"])
    tensors = [tensor for tensor in _tensors(folder) if not tensor.name.endswith(".inv_freq")]
    sizes = []
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
        if name is None or tensor.dtype not in _DTYPES:
            raise _UnconvertibleError(f"it has the tensor {tensor.name} of type {tensor.dtype}")
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.quantised else "F32"]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        sizes.append(math.prod(tensor.shape) // block * block_bytes)
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), sizes[-1], kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for index, tensor in enumerate(tensors):
            values = tensor.load()
            if family == "llama" and (".q_proj." in tensor.name or ".k_proj." in tensor.name):
                values = _pair_up(values, _head_size(config))
            if tensor.quantised:
                values = gguf.quantize(values, gguf.GGMLQuantizationType.Q8_0)
            writer.write_tensor_data(values)
            progress(sum(sizes[: index + 1]), sum(sizes))
    finally:
        writer.close()


def _pair_up(values: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    halves = values.reshape(-1, 2, head_size // 2, *values.shape[1:])
    return halves.swapaxes(1, 2).reshape(values.shape)


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if rope.get("rope_type", rope.get("type", "default")) != "default":
        raise _UnconvertibleError("it scales its position encoding")
    if config.get("use_sliding_window") or config.get("hidden_act", "silu") != "silu":
        raise _UnconvertibleError("it has a sliding window or an unusual activation")
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(rope.get("rope_theta") or config.get("rope_theta") or 10_000)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    first = tokenizer.get("pre_tokenizer") or {}
    steps = first.get("pretokenizers") or [first]
    splitter = tuple(step.get("pattern", {}).get("Regex") or step.get("type") for step in steps)
    if tokenizer["model"].get("type", "BPE") != "BPE" or splitter not in _SPLITTERS:
        raise _UnconvertibleError("its tokenizer is of an unknown kind")
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens") or ():
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[splitter])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=len(tokens))
    if not special.chat_template:
        raise _UnconvertibleError("it has no chat template, so it is not an instruct model")
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def _tensors(folder: Path) -> Iterator[_Tensor]:
    for file in sorted(folder.glob("*.safetensors")):
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            if length > file.stat().st_size:
                raise ValueError(f"{file.name} is not a safetensors file")
            header = json.loads(stream.read(length))
        header.pop("__metadata__", None)
        for name, entry in header.items():
            offset = 8 + length + entry["data_offsets"][0]
            yield _Tensor(name, file, entry["dtype"], tuple(entry["shape"]), offset)

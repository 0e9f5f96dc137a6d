"""Llama-family safetensors to an int8 CTranslate2 model. Its own converter would need torch."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from ctranslate2.specs import Activation, TransformerDecoderModelSpec
from numpy.typing import NDArray

from promptdiff.runners.local.chat import Chat

Weights = dict[str, NDArray[np.float16]]

STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# Without VNNI, x86 adds two products of an activation (up to 255) and a weight in 16 bits. With
# weights up to 127 that overflows, and a larger model writes nonsense.
LARGEST_WEIGHT = 63


def unsupported_feature(config: Mapping[str, Any]) -> str | None:
    if config.get("model_type") != "llama":
        return f"its architecture is {config.get('model_type', 'unknown')}"
    for feature in ("rope_scaling", "attention_bias", "mlp_bias", "quantization_config"):
        if config.get(feature):
            return f"it uses {feature}"
    if _rope(config).get("rope_type", "default") != "default":
        return "it uses rope_scaling"
    if config.get("hidden_act", "silu") != "silu":
        return f"its activation is {config['hidden_act']}"
    if config.get("head_dim") not in (None, config["hidden_size"] // config["num_attention_heads"]):
        return "it sets its own head_dim"
    return None


def convert(source: Path, config: Mapping[str, Any], chat: Chat, target: Path) -> None:
    spec = TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        num_heads_kv=config.get("num_key_value_heads"),
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,  # the whole head
        rotary_interleave=False,
        rotary_base=_rope(config).get("rope_theta", 10_000),
    )
    _fill(spec.decoder, read_weights(sorted(source.glob("model*.safetensors"))))
    spec.register_vocabulary(chat.vocabulary(config["vocab_size"]))
    # The runner passes whole prompts of known tokens, so only the end token matters.
    spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = chat.end_token
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    spec.validate()
    spec.optimize()
    spec.save(str(target))


def read_weights(files: Iterable[Path]) -> Weights:
    weights = {}
    for file in files:
        tensors = safetensors.deserialize(file.read_bytes())  # type: ignore[no-untyped-call]
        while tensors:  # popped, so that each is freed once converted
            name, tensor = tensors.pop()
            values = np.frombuffer(tensor["data"], STORED_AS[tensor["dtype"]])
            if tensor["dtype"] == "BF16":  # the upper half of a float32, which numpy lacks
                values = (values.astype(np.uint32) << 16).view(np.float32)
            weights[name] = values.astype(np.float16).reshape(tensor["shape"])
    return weights


def _rope(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """transformers 5 nests what earlier versions wrote at the top level."""
    return config.get("rope_parameters") or config


def _fill(decoder: Any, weights: Weights) -> None:
    embeddings = weights.pop("model.embed_tokens.weight")
    decoder.scale_embeddings = False
    _quantize(decoder.embeddings, embeddings)
    _quantize(decoder.projection, weights.pop("lm_head.weight", embeddings))
    decoder.layer_norm.gamma = weights.pop("model.norm.weight").astype(np.float32)
    for index, layer in enumerate(decoder.layer):
        attention, ffn = layer.self_attention, layer.ffn

        def take(name: str, index: int = index) -> NDArray[np.float16]:
            return weights.pop(f"model.layers.{index}.{name}.weight")

        attention.layer_norm.gamma = take("input_layernorm").astype(np.float32)
        _quantize(attention.linear[0], np.concatenate([take(f"self_attn.{x}_proj") for x in "qkv"]))
        _quantize(attention.linear[1], take("self_attn.o_proj"))
        ffn.layer_norm.gamma = take("post_attention_layernorm").astype(np.float32)
        _quantize(ffn.linear_0, take("mlp.gate_proj"))
        _quantize(ffn.linear_0_noact, take("mlp.up_proj"))
        _quantize(ffn.linear_1, take("mlp.down_proj"))


def _quantize(layer: Any, weight: NDArray[np.float16]) -> None:
    """With a scale for each row, as CTranslate2 expects."""
    values = weight.astype(np.float32)
    largest = np.abs(values).max(axis=1)
    layer.weight_scale = LARGEST_WEIGHT / np.where(largest > 0, largest, np.float32(1))
    layer.weight = np.rint(values * layer.weight_scale[:, None]).astype(np.int8)

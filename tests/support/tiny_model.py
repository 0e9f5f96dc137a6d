"""A Llama model with random weights and one token a word, small enough to convert in a blink."""

import json

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

CONTEXT = 64
WIDTH = 32
WORDS = ["<end>", "<unknown>", "system", "user", "assistant", *(f"w{n:03}" for n in range(251))]
TEMPLATE = (
    "{% for m in messages %}{{ m.role }} {{ m.content }} {{ eos_token }} {% endfor %}"
    "{% if add_generation_prompt %}assistant{% endif %}"
)


def write_tiny_model(folder, *, template=TEMPLATE, ends_at_once=False, **config):
    """It never ends a reply by itself, unless told to end every one at once."""
    folder.mkdir(exist_ok=True)
    config = {
        "model_type": "llama",
        "hidden_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": CONTEXT,
        "rms_norm_eps": 1e-5,
        "vocab_size": len(WORDS),
        **config,
    }
    (folder / "config.json").write_text(json.dumps(config))
    settings = {"eos_token": "<end>", "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = Tokenizer(models.WordLevel({w: n for n, w in enumerate(WORDS)}, "<unknown>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file(_weights(ends_at_once), folder / "model.safetensors")
    return str(folder)


def _weights(ends_at_once):
    random = np.random.default_rng(0)
    embeddings, head = random.normal(0, [[[1]], [[0.3]]], (2, len(WORDS), WIDTH))
    # The first dimension is positive after any word, and decides the end token alone.
    embeddings[:, 0], head[:, 0], head[0, 0] = 8, 0, 100 if ends_at_once else -100
    weights = {"model.embed_tokens": embeddings, "lm_head": head, "model.norm": np.ones(WIDTH)}
    for norm in ("input", "post_attention"):
        weights[f"model.layers.0.{norm}_layernorm"] = np.ones(WIDTH)
    for name in [f"self_attn.{x}" for x in "qkvo"] + [f"mlp.{x}" for x in ("gate", "up", "down")]:
        matrix = random.normal(0, 0.3, (WIDTH, WIDTH))
        matrix[0] = matrix[:, 0] = 0
        weights[f"model.layers.0.{name}_proj"] = matrix
    return {f"{name}.weight": values.astype(np.float32) for name, values in weights.items()}

"""A real llama-server on loopback, serving a GGUF file written from a model's safetensors."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import numpy as np

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
START_SECONDS = 120
# The model's own template has no functions. From this one the server learns how a call is written.
TEMPLATE = """\
{%- if tools %}<|im_start|>system
Functions: {{ tools | tojson }}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>
{%- endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def write_gguf(file):
    import gguf
    from huggingface_hub import snapshot_download

    from promptdiff.runners.local.convert import read_weights
    from promptdiff.runners.local.model import SOURCE_FILES

    source = Path(snapshot_download(SMALL_MODEL, allow_patterns=list(SOURCE_FILES)))
    config = json.loads((source / "config.json").read_bytes())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, values in read_weights([source / "model.safetensors"]).items():
        if count := heads.get(name.split(".")[-2]):
            values = _interleaved(values, count)
        stored = values.astype(np.float32) if values.ndim == 1 else values
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return file


def _interleaved(matrix, heads):
    """llama.cpp rotates neighbouring rows together, and Hugging Face a head's two halves."""
    rows = np.arange(len(matrix)).reshape(heads, 2, -1)
    return matrix[rows.transpose(0, 2, 1).ravel()]


@contextlib.contextmanager
def llama_server(model_file, *flags, key, context):
    """Yields the base URL once the model is loaded."""
    program = shutil.which("llama-server")
    assert program, "llama-server is not on PATH"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size {context} --parallel 1 --threads 1"
    command = [program, "--model", model_file, "--api-key", key, *options.split()]
    command += ["--jinja", "--chat-template", TEMPLATE, *flags]
    log = model_file.with_suffix(".log")
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env={}) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _is_ready(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _is_ready(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False

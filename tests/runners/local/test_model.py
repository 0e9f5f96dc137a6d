import http.server
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from promptdiff.errors import Refusal, Unfinished
from promptdiff.runners.local import convert
from promptdiff.runners.local.model import EXTRA_MODULES, prepare, prepared_folder
from tests.support.tiny_model import write_tiny_model

PREPARE = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[2:]))
import promptdiff.runners.local.runner
from promptdiff.errors import PromptdiffError
from promptdiff.runners.local.model import prepare
try:
    print(prepare(sys.argv[1]))
except PromptdiffError as error:
    print(type(error).__name__, error)
"""


@pytest.fixture
def prepare_from_hub(tmp_path):
    """Prepares a model in a new process, whose hub answers every request with one status."""

    def run(model, status, without=()):
        requests = []

        class Hub(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                self.send_response(status)
                if status == 404:
                    self.send_header("X-Error-Code", "RepoNotFound")
                self.end_headers()

        with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
            threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
            environment = {
                "PROMPTDIFF_HOME": os.environ["PROMPTDIFF_HOME"],
                "HF_HOME": str(tmp_path / "hub"),
                "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
                "HF_HUB_DISABLE_TELEMETRY": "1",
            }
            command = [sys.executable, "-c", PREPARE, model, *without]
            printed = subprocess.check_output(command, env=environment, text=True)
            hub.shutdown()
        return printed.strip(), requests

    return run


def test_a_model_is_converted_once_however_many_ask_at_once(tmp_path, home, monkeypatch):
    model, conversions, real = write_tiny_model(tmp_path), [], convert.convert
    monkeypatch.setattr(convert, "convert", lambda *given: conversions.append(real(*given)))
    with ThreadPoolExecutor() as pool:
        [folder] = set(pool.map(prepare, [model] * 4))
    assert len(conversions) == 1
    assert folder.parent == home / "promptdiff" / "models"
    assert (folder / "model.bin").is_file()


def test_new_weights_in_the_same_folder_are_converted_again(tmp_path):
    before = prepare(write_tiny_model(tmp_path))
    after = prepare(write_tiny_model(tmp_path, ends_at_once=True))
    assert (before / "model.bin").read_bytes() != (after / "model.bin").read_bytes()


def test_what_a_killed_conversion_left_is_replaced(tmp_path):
    model = write_tiny_model(tmp_path)
    target = prepared_folder(model)
    partial = target.with_name(f"{target.name}.partial")
    (partial / "leftover").mkdir(parents=True)
    assert not (prepare(model) / "leftover").exists()
    assert not partial.exists()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"model_type": "gpt2"}, "its architecture is gpt2"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope_scaling"),
        ({"attention_bias": True}, "attention_bias"),
        ({"hidden_act": "gelu"}, "gelu"),
        ({"head_dim": 64}, "head_dim"),
        ({"template": None}, "no chat template"),
        ({"num_hidden_layers": 2}, "lack 'model.layers.1"),
    ],
)
def test_an_unsupported_model_is_refused_with_the_way_on(tmp_path, settings, reason):
    with pytest.raises(Refusal, match=f"{reason}.*`runner: openai`"):
        prepare(write_tiny_model(tmp_path, **settings))


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_refused_and_leaves_no_model(tmp_path, name):
    model = write_tiny_model(tmp_path)
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(Refusal, match="cannot run"):
        prepare(model)
    (tmp_path / name).unlink()
    with pytest.raises(Refusal, match=f"it has no {name}"):
        prepare(model)
    assert not any(path.is_dir() for path in prepared_folder(model).parent.iterdir())


def test_a_folder_must_exist_and_be_absolute(tmp_path, monkeypatch):
    model = write_tiny_model(tmp_path / "tiny")
    monkeypatch.chdir(tmp_path)
    for relative in ("tiny", "./tiny"):
        with pytest.raises(Refusal, match=f"absolute path: {model}"):
            prepare(relative)
    with pytest.raises(Refusal, match="does not exist"):
        prepare("~/gone")


def test_a_cache_that_cannot_be_written_is_named(tmp_path, home):
    (home / "promptdiff").write_text("a file")
    with pytest.raises(Unfinished, match="cannot store"):
        prepare(write_tiny_model(tmp_path))


def test_bfloat16_weights_keep_their_values(tmp_path):
    header = json.dumps({"w": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    file = tmp_path / "model.safetensors"
    file.write_bytes(len(header).to_bytes(8, "little") + header + b"\xc0\x3f\x80\xbe")
    assert np.array_equal(convert.read_weights([file])["w"], [1.5, -0.25])


def test_a_converted_model_needs_no_network(prepare_from_hub):
    folder = prepared_folder("team/model")
    folder.mkdir(parents=True)
    assert prepare_from_hub("team/model", 500) == (str(folder), [])


def test_an_unknown_model_is_refused(prepare_from_hub):
    printed, _ = prepare_from_hub("team/model", 404)
    assert printed.startswith("Refusal Hugging Face has no model named team/model")


def test_a_failed_download_is_unfinished(prepare_from_hub):
    printed, _ = prepare_from_hub("team/model", 503)
    assert printed.startswith("Unfinished cannot download team/model")
    assert "503" in printed


def test_without_the_extra_the_runner_imports_and_says_what_to_install(prepare_from_hub):
    printed, requests = prepare_from_hub("team/model", 500, without=EXTRA_MODULES)
    assert printed.startswith("Refusal the local runner needs ctranslate2")
    assert "git-promptdiff[local]" in printed
    assert requests == []


def test_weights_are_small_enough_for_a_16_bit_sum_of_two_products():
    layer, weight = SimpleNamespace(), np.array([[-3, 1.5, 3], [0, 0, 0]], dtype=np.float16)
    convert._quantize(layer, weight)
    assert 2 * 255 * int(np.abs(layer.weight).max()) < 2**15
    assert layer.weight / layer.weight_scale[:, None] == pytest.approx(weight, abs=0.03)

"""Getting a model ready: downloaded and converted once, into promptdiff's cache folder."""

import fcntl
import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from promptdiff.errors import PromptdiffError, Refusal, Unfinished
from promptdiff.locations import cache_folder

CONVERSION_FORMAT = 2
EXTRA_MODULES = ("ctranslate2", "huggingface_hub", "safetensors", "tokenizers")
CHAT_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "generation_config.json",
)
WEIGHT_FILES = "model*.safetensors"
SOURCE_FILES = ("config.json", *CHAT_FILES, WEIGHT_FILES)
SOURCE_CONFIG = "source_config.json"  # CTranslate2 takes the name config.json for its own
OTHER_MODELS = (
    "The local runner takes Llama-family chat models in safetensors, such as "
    "HuggingFaceTB/SmolLM2-360M-Instruct. Serve any other with ollama or llama.cpp and use "
    "`runner: openai` with its baseUrl."
)


def prepare(model: str) -> Path:
    """The folder of the converted model. Once it exists, this costs no network and no import."""
    require_extra()
    target = prepared_folder(model)
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with (target.parent / f"{target.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.is_dir():
                _build(model, target)
    except OSError as error:
        raise Unfinished(f"cannot store {model} in {target.parent}: {error}") from None
    return target


def require_extra() -> None:
    if missing := [name for name in EXTRA_MODULES if not find_spec(name)]:
        raise Refusal(
            f"the local runner needs {', '.join(missing)}. Install promptdiff with its `local` "
            "extra: git-promptdiff[local]."
        )


def prepared_folder(model: str) -> Path:
    """A folder's files count toward the name, so that retrained weights are converted again."""
    identity: list[object] = [CONVERSION_FORMAT, model]
    if source := source_folder(model):
        for file in sorted(file for name in SOURCE_FILES for file in source.glob(name)):
            if file.exists():
                status = file.stat()
                identity.append((file.name, status.st_size, status.st_mtime_ns))
    label = re.sub(r"[^\w.-]", "_", Path(model).name, flags=re.ASCII)[:64]
    digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]
    return cache_folder() / "models" / f"{label}-{digest}"


def source_folder(model: str) -> Path | None:
    """None for a Hugging Face name."""
    return Path(model).expanduser() if model.startswith(("/", "~/")) else None


def _build(model: str, target: Path) -> None:
    from promptdiff.runners.local.chat import Chat
    from promptdiff.runners.local.convert import convert, unsupported_feature

    # Small files first, so that a model is refused before its weights are downloaded.
    source = _fetch(model, ["config.json", *CHAT_FILES])
    with _reading(model):
        config: dict[str, Any] = json.loads((source / "config.json").read_bytes())
        if feature := unsupported_feature(config):
            raise ValueError(feature)
        chat = Chat(source)
        source = _fetch(model, SOURCE_FILES)
        if not any(source.glob(WEIGHT_FILES)):
            raise ValueError("it has no model.safetensors")

    partial = target.with_name(f"{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
    partial.mkdir()
    try:
        with _reading(model):
            convert(source, config, chat, partial)
        shutil.copyfile(source / "config.json", partial / SOURCE_CONFIG)
        for name in CHAT_FILES:
            if (source / name).exists():
                shutil.copyfile(source / name, partial / name)
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def _reading(model: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        problem = f"it has no {Path(error.filename).name}"
    except KeyError as error:
        problem = f"its files lack {error}"
    except (PromptdiffError, OSError, MemoryError):
        raise
    except Exception as error:  # tokenizers reports a damaged file as a plain Exception
        problem = str(error)
    else:
        return
    raise Refusal(f"cannot run {model}: {problem}. {OTHER_MODELS}")


def _fetch(model: str, files: Sequence[str]) -> Path:
    if folder := source_folder(model):
        if not folder.is_dir():
            raise Refusal(f"the model's folder {model} does not exist. Correct `model`.")
        return folder
    # A hook, a shell and the daemon each have another working directory.
    if model.startswith(".") or Path(model, "config.json").exists():
        raise Refusal(f"give the model's folder as an absolute path: {Path(model).resolve()}")
    return _download(model, files)


def _download(model: str, files: Sequence[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError

    try:
        return Path(snapshot_download(model, allow_patterns=list(files)))
    except (HFValidationError, RepositoryNotFoundError):
        raise Refusal(
            f"Hugging Face has no model named {model} that you may download. Correct `model`, "
            "or set HF_TOKEN if it is private or gated."
        ) from None
    except Exception as error:  # its HTTP library, and so the errors' types, vary by version
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise Unfinished(
            f"cannot download {model} from Hugging Face: {reason}. Check the connection and try "
            "again, or set `model` to a folder that holds it."
        ) from None

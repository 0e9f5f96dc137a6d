"""Between a conversation and tokens, by the model's own tokenizer and chat template."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from promptdiff.runners.protocol import RunnerError


class Chat:
    def __init__(self, folder: Path) -> None:
        settings = _read(folder / "tokenizer_config.json")
        self._tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        self._named_tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name in ("bos_token", "eos_token", "unk_token", "pad_token")
            if (token := settings.get(name))
        }
        # The template is downloaded with the model, so it runs sandboxed.
        self._template = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        ).from_string(_template_text(folder, settings))
        self.end_token: str = self._named_tokens["eos_token"]
        if (end_id := self._tokenizer.token_to_id(self.end_token)) is None:
            raise ValueError("its eos_token is not in its vocabulary")
        self.end_ids: set[int] = {end_id}
        if (generation := folder / "generation_config.json").exists():
            ids = _read(generation).get("eos_token_id") or []
            self.end_ids.update(ids if isinstance(ids, list) else [ids])

    def prompt(self, turns: Sequence[tuple[str, str]]) -> list[str]:
        try:
            text = self._template.render(
                messages=[{"role": role, "content": content} for role, content in turns],
                add_generation_prompt=True,
                raise_exception=_reject,
                **self._named_tokens,
            )
        except TemplateError as error:
            raise RunnerError(
                f"the model's chat template rejects this conversation: {error}", "permanent"
            ) from None
        tokens: list[str] = self._tokenizer.encode(text, add_special_tokens=False).tokens
        return tokens

    def text(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode([id_ for id_ in ids if id_ not in self.end_ids])
        return text

    def vocabulary(self, size: int) -> list[str]:
        return [self._tokenizer.id_to_token(id_) or f"<unused {id_}>" for id_ in range(size)]


def _read(file: Path) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(file.read_bytes())
    return settings


def _template_text(folder: Path, settings: dict[str, Any]) -> str:
    if (file := folder / "chat_template.jinja").exists():
        return file.read_text("utf-8")
    template = settings.get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    if not isinstance(template, str):
        raise ValueError("it has no chat template; choose an instruction-tuned model")
    return template


def _reject(reason: str) -> NoReturn:
    raise TemplateError(reason)

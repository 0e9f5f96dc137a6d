"""A suite's model, and what promptfoo's assertions would have read of its answers."""

from typing import NamedTuple

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import clouds
from promptdiff.authoring.importing.promptfoo.providers import (
    Model,
    Provider,
    chat_model,
    settings_alone,
)
from promptdiff.authoring.importing.secrets import keys_in
from promptdiff.runners.registry import RUNNERS

_CALLBACKS = "functionToolCallbacks"


class Output(NamedTuple):
    shape: str  # as the scripts name it
    functions: list[Keys]
    has_calls: bool  # to those, or to an MCP server
    callbacks: dict[str, str]  # whose results take the place of the calls
    transform: str | None


def read_model(
    draft: Draft, provider: Provider, folder: str, *, is_written: bool
) -> tuple[Model, Output]:
    """Its settings are listed only if it `is_written`, and the tests are for no existing suite."""
    try:
        if not provider.id:
            raise NotCarried("the config names no provider")
        model = chat_model(provider, folder)
    except NotCarried as reason:
        try:
            model = settings_alone(provider, folder)
        except NotCarried as unreadable:
            draft.leave_out("check", _place(provider), f"the provider's settings: {unreadable}")
            model = Model({"runner": "openai"})
        if is_written and not draft.options.model:
            fix = "Give the suite a `model`, and the `baseUrl` of a gateway to it"
            draft.leave_out("model", _place(provider), f"{reason}. {fix}")
    output = _output(provider, model)
    if is_written:
        _list_settings(draft, provider, model, output)
    return model, output


def _place(provider: Provider) -> str:
    return provider.label or provider.id or "providers"


def _output(provider: Provider, model: Model) -> Output:
    parameters, is_responses = model.keys.get("requestParams", {}), "api" in model.keys
    uses_mcp = is_responses and any(t.get("type") == "mcp" for t in parameters.get("tools", []))
    has_calls = bool(model.functions) or uses_mcp
    if provider.is_gemini:
        shape = "parts" if has_calls else "text"
    elif not has_calls:
        wanted = parameters.get("response_format")
        shape = (
            "json" if isinstance(wanted, dict) and wanted.get("type") == "json_schema" else "text"
        )
    elif model.keys["runner"] == "openai":
        shape = "items" if is_responses else "calls"
    else:
        shape = "blocks"
    written = provider.config.get(_CALLBACKS) if shape in ("calls", "items") else None
    callbacks = {k: str(v) for k, v in written.items()} if isinstance(written, dict) else {}
    return Output(shape, model.functions, has_calls, callbacks, provider.transform)


def _list_settings(draft: Draft, provider: Provider, model: Model, output: Output) -> None:
    place = _place(provider)
    for key in model.unread:
        if key in ("transform", "responseFormat"):
            draft.leave_out("check", place, f"{key} is not applied, so the answer may differ")
        elif key not in (_CALLBACKS, "mcp"):
            draft.leave_out("setting", place, f"the provider's {key} is not sent")
        elif key == "mcp" or not output.callbacks:
            not_run = f"{key}: functions are not run. Give their results under `toolResults`"
            draft.leave_out("check", place, not_run)
    if model.keys.get("requestParams", {}).keys() & {"tools", "mcp_servers"}:
        draft.changed(place, "Of the provider's own tools, checks see only calls to an MCP server")
    if (key := model.keys.get("apiKeyEnv", "")) in clouds.KEYS:
        draft.note(f"Set {key} to {clouds.KEYS[key]}. No cloud login is used.")
    for note in model.notes:
        draft.note(note)
    if any(keys_in({"apiKey": provider.config.get("apiKey")})):
        variable = key or RUNNERS[model.keys["runner"]].key_variable or "AWS_PROFILE"
        draft.note(f"The config's apiKey was not written. Set {variable} in your shell.")

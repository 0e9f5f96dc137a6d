"""A provider as a runner, a model, an endpoint and request parameters."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from promptdiff.authoring.importing.draft import Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import aws, files
from promptdiff.authoring.importing.promptfoo.clouds import on_vertex
from promptdiff.authoring.importing.reading import as_list
from promptdiff.authoring.importing.secrets import is_secret_name, keys_in
from promptdiff.masking import of_endpoint
from promptdiff.suite.arm.functions import from_converse, is_providers_tool

# Vendors with a chat-completions endpoint, and the variable that promptfoo reads each key from.
_ENDPOINTS = {
    "aimlapi": ("https://api.aimlapi.com/v1", "AIML_API_KEY"),
    "cerebras": ("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "cohere": ("https://api.cohere.ai/compatibility/v1", "COHERE_API_KEY"),
    "cometapi": ("https://api.cometapi.com/v1", "COMETAPI_KEY"),
    "databricks": ("", "DATABRICKS_TOKEN"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "docker": ("http://localhost:12434/engines/v1", None),
    "fireworks": ("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "google": ("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "huggingface": ("https://router.huggingface.co/v1", "HF_TOKEN"),
    "hyperbolic": ("https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    "litellm": ("http://localhost:4000", "LITELLM_API_KEY"),
    "llama": ("http://localhost:8080/v1", None),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "nscale": ("https://inference.api.nscale.com/v1", "NSCALE_SERVICE_TOKEN"),
    "ollama": ("http://localhost:11434/v1", None),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "perplexity": ("https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "togetherai": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "truefoundry": ("https://llm-gateway.truefoundry.com", "TRUEFOUNDRY_API_KEY"),
    "voyage": ("https://api.voyageai.com/v1", "VOYAGE_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
}
_AZURE = ("azure", "azureopenai")
_CHAT_KINDS = ("chat", "messages", "responses")
_EMBEDDING_KINDS = ("embedding", "embeddings")
_OTHER_KINDS = re.compile(
    r"(completion|image|video|audio|voice|realtime|live|assistants?|agents?|foundry-agent|chatkit"
    r"|moderation|transcription|text-[a-z]+|token-[a-z]+|feature-[a-z]+|sentence-[a-z]+"
    r"|codex(-sdk|-app-server)?|claude-agent-sdk|claude-code)(:|$)"
)
_ENVIRONMENT = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_REASONS = re.compile(r"(^|/)(o[134]|gpt-[5-9])")  # models that take no temperature
_PARAMETERS = (
    *("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("presence_penalty", "frequency_penalty", "seed", "stop", "stop_sequences", "response_format"),
    *("reasoning_effort", "reasoning", "verbosity", "thinking", "tool_choice", "service_tier"),
    *("parallel_tool_calls", "instructions", "search_parameters", "mcp_servers", "truncation"),
)
_RENAMED = {"maxOutputTokens": "max_tokens", "num_predict": "max_tokens", "topP": "top_p"}
_RENAMED |= {"max_new_tokens": "max_tokens", "stopSequences": "stop", "maxTokens": "max_tokens"}
_RENAMED |= {"response_schema": "responseSchema", "system_instruction": "systemInstruction"}
_OF_THE_ENDPOINT = (
    *("apiKey", "apiKeyEnvar", "apiBaseUrl", "baseUrl", "apiHost", "apiVersion", "workspaceUrl"),
    *("headers", "omitDefaults", "apiKeyRequired", "cost", "showThinking"),
    *("region", "projectId", "anthropic_version"),
)


@dataclass
class Provider:
    """As the config writes it."""

    id: str
    label: str = ""
    config: Keys = field(default_factory=dict)
    transform: str | None = None
    delay: Any = None

    @property
    def is_gemini(self) -> bool:
        return bool(re.match(r"google:|vertex:(chat:)?gemini", self.id))


@dataclass
class Model:
    keys: Keys  # of a suite or of a grader
    functions: list[Keys] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # the settings that are not carried over
    system: Any = None  # a system prompt among the settings, as it is written
    notes: list[str] = field(default_factory=list)


def read_providers(written: Any, folder: str) -> list[Provider]:
    providers = []
    for item in as_list(written):
        if isinstance(item, dict) and "id" not in item and len(item) == 1:
            ((name, keys),) = item.items()
            item = (keys if isinstance(keys, dict) else {}) | {"id": name}
        keys = item if isinstance(item, dict) else {"id": item}
        name, config = str(keys.get("id")), keys.get("config") or {}
        if files.is_file(name) and name.endswith(files.DOCUMENTS):
            providers += read_providers(files.loaded(name, folder), folder)
        elif isinstance(config := files.loaded(config, folder), dict):
            label = str(keys.get("label", ""))
            providers.append(
                Provider(name, label, config, keys.get("transform"), keys.get("delay"))
            )
        else:
            raise NotCarried(f"the `config` of {name} is not a mapping")
    return providers


def chat_model(provider: Provider, folder: str) -> Model:
    vendor = provider.id.partition(":")[0]
    model, config = (_on_aws if vendor in aws.VENDORS else _elsewhere)(provider)
    model.unread += ["delay"] if provider.delay else []
    name, maker = (
        model.keys["model"],
        "anthropic" if model.keys["runner"] == "anthropic" else vendor,
    )
    parameters, tools = _defaults(config, maker, name), []
    for key, value in config.items():
        if key in ("tools", "functions"):
            tools += _tools(files.all_loaded(value, folder))
        elif key == "extra_body" and vendor == "vertex":
            parameters[key] = value  # Vertex AI reads its own settings under this very key
        elif key in ("passthrough", "extra_body") and isinstance(value, dict):
            parameters |= value
        elif key == "systemInstruction":
            model.system = value
        elif key == "responseSchema":
            parameters["response_format"] = _response_format(files.all_loaded(value, folder))
        elif key in _PARAMETERS:
            parameters[key] = files.all_loaded(value, folder)
        elif key not in _OF_THE_ENDPOINT:
            model.unread.append(key)
    if vendor in ("openai", *_AZURE) and _REASONS.search(name):
        # promptfoo does not send these to such a model.
        parameters = {k: v for k, v in parameters.items() if k not in ("temperature", "max_tokens")}
    for tool in tools:
        if is_providers_tool(tool):
            parameters.setdefault("tools", []).append(tool)
        elif isinstance(tool, dict) and tool.keys() & {"name", "function"}:
            model.functions.append(tool)
        else:
            model.unread.append(
                f"tools: {', '.join(map(str, tool)) if isinstance(tool, dict) else tool}"
            )
    for key in [key for key, value in parameters.items() if "{{" in repr(value)]:
        model.unread.append(f"{key}, which has a placeholder")
        del parameters[key]
    if parameters:
        model.keys["requestParams"] = parameters
    return model


def _elsewhere(provider: Provider) -> tuple[Model, Keys]:
    """Where it is called, and the settings that are still to be read."""
    vendor, kind, name = _parts(provider.id)
    if kind in _EMBEDDING_KINDS:
        raise NotCarried(f"{provider.id} is not a chat model")
    keys = _endpoint(provider.config, vendor, name) | ({"api": kind} if kind == "responses" else {})
    return Model(keys), _flattened(provider.config)


def _on_aws(provider: Provider) -> tuple[Model, Keys]:
    keys, config, notes = aws.restated(provider.id, _flattened(aws.ungrouped(provider.config)))
    own = {"apiBaseUrl": keys["baseUrl"], "apiKeyEnvar": keys.get("apiKeyEnv")}
    reached = _endpoint(own | provider.config, "openai", keys["model"])
    if provider.transform and keys["runner"] == "sagemaker":  # there it also rewrites the prompt
        config["transform"] = provider.transform
    return Model(reached | keys | {"baseUrl": reached["baseUrl"]}, notes=notes), config


def settings_alone(provider: Provider, folder: str) -> Model:
    """Its parameters and functions on the `openai` runner, with no model or endpoint."""
    config = {k: v for k, v in provider.config.items() if k not in _OF_THE_ENDPOINT}
    model = chat_model(Provider("openai:unknown", config=config | {"omitDefaults": True}), folder)
    del model.keys["model"]
    return model


def embedding_model(provider: Provider) -> Keys:
    if provider.id.partition(":")[0] in aws.VENDORS:
        raise NotCarried("no runner gets embeddings from AWS")
    vendor, kind, name = _parts(provider.id)
    if kind not in _EMBEDDING_KINDS and vendor != "voyage":
        raise NotCarried(f"{provider.id} is not an embedding model")
    return {k: v for k, v in _endpoint(provider.config, vendor, name).items() if k != "runner"}


def is_embedding(provider: Provider) -> bool:
    return bool(re.search(r"embed|^voyage|feature-extraction|sentence-similarity", provider.id))


def _parts(identifier: str) -> tuple[str, str, str]:
    vendor, _, rest = identifier.partition(":")
    if vendor not in ("openai", "anthropic", *_AZURE, *_ENDPOINTS, "vertex"):
        shown = "a script" if files.is_code(identifier) else vendor
        raise NotCarried(f"no runner calls {shown}")
    if other := _OTHER_KINDS.match(rest):
        raise NotCarried(f"no runner calls {vendor}:{other[1]}")
    kind, _, name = rest.partition(":")
    if kind not in (*_CHAT_KINDS, *_EMBEDDING_KINDS):
        kind, name = "", rest
    if not name and vendor != "llama":
        raise NotCarried(f"{identifier} names no model")
    return vendor, kind, name or vendor


def _endpoint(config: Keys, vendor: str, name: str) -> Keys:
    runner = "anthropic" if vendor == "anthropic" else "openai"
    address, variable = _ENDPOINTS.get(vendor, ("", None))
    given = config.get("apiBaseUrl") or config.get("baseUrl")
    if host := config.get("apiHost"):
        given = host if "://" in str(host) else f"https://{host}"
        given += "/v1" * (vendor == "openai")
    if workspace := config.get("workspaceUrl"):
        given = f"{str(workspace).rstrip('/')}/serving-endpoints"
    if vendor == "vertex":
        runner, name, given, variable = on_vertex(name, config)
    address = str(given or address)
    if "{{" in address or any(keys_in(address)):
        raise NotCarried("its address holds a key or a placeholder")
    if not address and vendor not in ("openai", "anthropic"):
        raise NotCarried(f"the config does not give the address of {vendor}")
    if found := _ENVIRONMENT.fullmatch(str(config.get("apiKey"))):
        variable = found[1]
    variable = config.get("apiKeyEnvar") or variable
    written = config.get("headers")
    headers = (
        {k: _header(k, str(v)) for k, v in written.items()} if isinstance(written, dict) else {}
    )
    if vendor in _AZURE:
        address = f"{address.rstrip('/')}/openai/v1"
        variable = variable or "AZURE_API_KEY"
    keys = {"runner": runner, "model": name}
    optional = {"baseUrl": address, "apiKeyEnv": variable, "headers": headers}
    return keys | {key: value for key, value in optional.items() if value}


def _header(name: str, value: str) -> str:
    value = _ENVIRONMENT.sub(r"${\1}", value)
    is_key = is_secret_name(name) or of_endpoint({}, None, None, {name: value})
    if "${" in value or not is_key:
        return value
    return "Bearer " * value.startswith("Bearer ") + "${" + re.sub(r"\W", "_", name).upper() + "}"


def _flattened(config: Keys) -> Keys:
    nested = config.get("generationConfig")
    if isinstance(nested, dict):
        config = {key: value for key, value in config.items() if value is not nested} | nested
    return {_RENAMED.get(key, key): value for key, value in config.items()}


def _defaults(config: Keys, vendor: str, name: str) -> Keys:
    """What promptfoo sends to these vendors when the config does not say."""
    if config.get("omitDefaults") or vendor not in ("openai", "anthropic", *_AZURE):
        return {}
    if vendor != "anthropic":
        has_cap = config.keys() & {"max_completion_tokens", "max_output_tokens"}
        return {"temperature": 0} | ({} if has_cap else {"max_tokens": 1024})
    if "thinking" in config:
        return {"max_tokens": 2048}
    return {"max_tokens": 1024} | ({} if "top_p" in config else {"temperature": 0})


def _tools(written: Any) -> list[Any]:
    tools: list[Any] = []
    for item in as_list(written):
        if isinstance(item, dict) and "functionDeclarations" in item:
            item = _with_small_types(item["functionDeclarations"])
        tools += as_list(item)
    return from_converse(tools)


def _response_format(schema: Any) -> Keys:
    with suppress(TypeError, ValueError):
        schema = json.loads(schema)
    named = {"name": "response", "schema": _with_small_types(schema)}
    return {"type": "json_schema", "json_schema": named}


def _with_small_types(schema: Any) -> Any:
    """Gemini's own API spells a type as OBJECT."""
    if isinstance(schema, list):
        return [_with_small_types(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _with_small_types(value)
        for key, value in schema.items()
    }

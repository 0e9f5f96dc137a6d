"""The classifier, moderation or embedding service that an assertion asks, for services.mjs."""

from promptdiff.authoring.importing.draft import Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files
from promptdiff.authoring.importing.promptfoo.assertion import Assertion
from promptdiff.authoring.importing.promptfoo.providers import Provider, read_providers
from promptdiff.authoring.importing.secrets import keys_in

_ROLES = {"classifier": "classification", "moderation": "moderation", "similar": "embedding"}
_HUGGING_FACE = "https://router.huggingface.co/hf-inference/models"
_REPLICATE = "https://api.replicate.com/v1"


def provider_for(named: object, role: str, folder: str) -> Provider | None:
    """`named` is one provider, or a mapping of roles to them."""
    if isinstance(named, dict) and named.keys() & {"text", *_ROLES.values()}:
        named = named.get(role)
    return next(iter(read_providers(named, folder)), None)


def service_for(assertion: Assertion, options: Keys, folder: str) -> Keys | None:
    """None for an assertion that asks no service, or one that a grader of ours asks."""
    if not (role := _ROLES.get(assertion.kind)):
        return None
    named = assertion.keys.get("provider") or options.get("provider")
    provider = provider_for(named, role, folder) or Provider("")
    if provider.id.endswith(files.JAVASCRIPT):
        file = files.FILE + provider.id.removeprefix(files.FILE)
        return {"file": file} | ({"config": provider.config} if provider.config else {})
    if assertion.kind == "similar":
        return None
    service = _classifier(provider) if assertion.kind == "classifier" else _moderator(provider)
    if "{{" in (url := service.get("url", "")) or any(keys_in(url)):
        raise NotCarried("its provider's address holds a key or a placeholder")
    return service | {"keyVariable": provider.config.get("apiKeyEnvar") or service["keyVariable"]}


def _classifier(provider: Provider) -> Keys:
    config = provider.config
    match provider.id.split(":", 2):
        case ["huggingface" | "hf", "text-classification", model]:
            parameters = {}
        case ["huggingface" | "hf", "token-classification", model]:
            parameters = {"aggregation_strategy": config.get("aggregation_strategy", "simple")}
        case _:
            raise NotCarried("its provider is neither a Hugging Face classifier nor JavaScript")
    return {
        "api": "huggingface",
        "model": model,
        "url": config.get("apiEndpoint") or f"{_HUGGING_FACE}/{model}",
        "parameters": parameters,
        "keyVariable": "HF_TOKEN",
    }


def _moderator(provider: Provider) -> Keys:
    url = provider.config.get("apiBaseUrl")
    match provider.id.split(":", 2):
        case ["replicate", "moderation", model]:
            keys = {"url": url or _REPLICATE, "keyVariable": "REPLICATE_API_TOKEN"}
            return {"api": "replicate", "model": model} | keys
        case ["openai", "moderation", model]:
            pass
        case [vendor, "moderation", *_] if vendor != "openai":
            raise NotCarried(f"no grader asks {vendor} for it")
        case _:  # promptfoo passes over a provider that cannot moderate
            model, url = "omni-moderation-latest", None
    address = {"url": url} if url else {}
    return {"api": "openai", "model": model, "keyVariable": "OPENAI_API_KEY"} | address

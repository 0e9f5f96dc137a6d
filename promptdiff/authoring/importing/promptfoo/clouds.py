"""The models that Bedrock and Vertex AI also serve in a runner's API."""

import os
import re
from typing import NamedTuple

from promptdiff.authoring.importing.draft import Keys, NotCarried

CLOUDS = ("bedrock", "vertex")
# No runner signs a request or refreshes a token, so each takes a key from a variable.
KEYS = {
    "AWS_BEARER_TOKEN_BEDROCK": "a Bedrock API key",
    "VERTEX_ACCESS_TOKEN": "what `gcloud auth print-access-token` prints",
}
_PROJECT_VARIABLES = ("VERTEX_PROJECT_ID", "GOOGLE_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")


class Hosted(NamedTuple):
    runner: str
    model: str
    address: str
    key_variable: str


def hosted(vendor: str, name: str, config: Keys) -> Hosted:
    return (_on_bedrock if vendor == "bedrock" else _on_vertex)(name, config)


def _on_bedrock(name: str, config: Keys) -> Hosted:
    if not (maker := re.match(r"(?:[a-z-]+\.)?(anthropic|openai)\.", name)):
        raise NotCarried("on Bedrock, only Anthropic's and OpenAI's models have a runner")
    region = _setting(config, "region", "AWS_BEDROCK_REGION") or "us-east-1"
    path = "anthropic" if maker[1] == "anthropic" else "openai/v1"
    address = f"https://bedrock-runtime.{region}.amazonaws.com/{path}"
    return Hosted(maker[1], name, address, "AWS_BEARER_TOKEN_BEDROCK")


def _on_vertex(name: str, config: Keys) -> Hosted:
    if not re.match(r"gemini-(?!embedding)|llama", name):
        raise NotCarried("on Vertex AI, only Gemini and Llama have a runner")
    if not (project := _setting(config, "projectId", *_PROJECT_VARIABLES)):
        raise NotCarried("Vertex AI needs `projectId`, or GOOGLE_CLOUD_PROJECT in your shell")
    region = _setting(config, "region", "VERTEX_REGION", "GOOGLE_CLOUD_LOCATION") or "us-central1"
    host = "aiplatform.googleapis.com"
    host = config.get("apiHost") or (host if region == "global" else f"{region}-{host}")
    address = f"https://{host}/v1/projects/{project}/locations/{region}/endpoints/openapi"
    maker = "google" if name.startswith("gemini") else "meta"
    return Hosted("openai", f"{maker}/{name}", address, "VERTEX_ACCESS_TOKEN")


def _setting(config: Keys, key: str, *variables: str) -> str:
    """From the config or the shell, as promptfoo reads it. It goes into the address."""
    value = str(config.get(key) or next(filter(None, map(os.environ.get, variables)), ""))
    if not re.fullmatch(r"[\w-]*", value):
        raise NotCarried(f"its `{key}` is not a plain name")
    return value

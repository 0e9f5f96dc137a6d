"""The models that Vertex AI also serves in a runner's API."""

import os
import re
from typing import NamedTuple

from promptdiff.authoring.importing.draft import Keys, NotCarried

# The `openai` and `anthropic` runners neither sign a request nor refresh a token.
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


def on_vertex(name: str, config: Keys) -> Hosted:
    if not re.match(r"gemini-(?!embedding)|llama", name):
        raise NotCarried("on Vertex AI, only Gemini and Llama have a runner")
    if not (project := setting(config, "projectId", *_PROJECT_VARIABLES)):
        raise NotCarried("Vertex AI needs `projectId`, or GOOGLE_CLOUD_PROJECT in your shell")
    region = setting(config, "region", "VERTEX_REGION", "GOOGLE_CLOUD_LOCATION") or "us-central1"
    host = "aiplatform.googleapis.com"
    host = config.get("apiHost") or (host if region == "global" else f"{region}-{host}")
    address = f"https://{host}/v1/projects/{project}/locations/{region}/endpoints/openapi"
    maker = "google" if name.startswith("gemini") else "meta"
    return Hosted("openai", f"{maker}/{name}", address, "VERTEX_ACCESS_TOKEN")


def setting(config: Keys, key: str, *variables: str) -> str:
    """From the config or the shell, as promptfoo reads it. It goes into the address."""
    value = str(config.get(key) or next(filter(None, map(os.environ.get, variables)), ""))
    if not re.fullmatch(r"[\w-]*", value):
        raise NotCarried(f"its `{key}` is not a plain name")
    return value

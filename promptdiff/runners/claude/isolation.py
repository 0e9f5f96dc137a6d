"""Keeps the user's setup and the sandbox's parent folders out of a run, and lets the login in."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from promptdiff.runners.claude.skills import config_folder
from promptdiff.runners.protocol import RunnerError

# Variables that say who the user is and how to reach the provider.
_ACCESS = re.compile(
    r"""(ANTHROPIC|AWS|AZURE|CLOUD_ML|GCLOUD|GOOGLE|VERTEX)_.* | (?i:(HTTPS?|NO)_PROXY)
      | NODE_EXTRA_CA_CERTS | API_TIMEOUT_MS | DISABLE_(TELEMETRY|ERROR_REPORTING)
      | CLAUDE_CONFIG_DIR
      | CLAUDE_CODE_( OAUTH_.* | USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_.*) | SKIP_.*_AUTH
          | CLIENT_(CERT|KEY.*) | CERT_STORE | PROXY_.* | API_KEY_HELPER_TTL_MS | MAX_RETRIES
          | DISABLE_(NONESSENTIAL_TRAFFIC|EXPERIMENTAL_BETAS) )""",
    re.VERBOSE,
)
# Variables that would change an answer, and that no suite records.
_PREFERENCE = re.compile(
    r"""ANTHROPIC_(MODEL|BETAS) | MAX_THINKING_TOKENS | ENABLE_TOOL_SEARCH
      | DISABLE_(INTERLEAVED_THINKING|(AUTO_)?COMPACT) | SLASH_COMMAND_TOOL_CHAR_BUDGET
      | BASH_(DEFAULT_TIMEOUT_MS|MAX_TIMEOUT_MS|MAX_OUTPUT_LENGTH) | (OLD)?PWD""",
    re.VERBOSE,
)
_LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")


class Login(NamedTuple):
    environment: dict[str, str]
    settings: dict[str, str]  # safe to show on a command line


def login_from(environment: Mapping[str, str]) -> Login:
    """The user's settings are not loaded, so the parts of them that log in are carried over."""
    own = _user_settings(environment)
    configured = {
        name: str(value) for name, value in own.get("env", {}).items() if _ACCESS.fullmatch(name)
    }
    variables = {"CLAUDE_CODE_MAX_RETRIES": "2"}  # its own ten take three minutes
    variables |= {
        name: value for name, value in {**environment, **configured}.items() if _may_pass(name)
    }
    variables |= {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1", "DISABLE_AUTOUPDATER": "1"}
    settings = {}
    for key in _LOGIN_COMMANDS:
        if own.get(key):  # the command may hold a key, so it travels in a variable
            name = f"LOGIN_SECRET_{key.upper()}"
            variables[name] = str(own[key])
            settings[key] = f'eval "${name}"'
    return Login(variables, settings)


def _may_pass(name: str) -> bool:
    if name.startswith("CLAUDE"):
        return bool(_ACCESS.fullmatch(name))
    return not _PREFERENCE.fullmatch(name)


def _user_settings(environment: Mapping[str, str]) -> dict[str, Any]:
    folder = config_folder(environment)
    if folder is None:
        return {}
    path = folder / "settings.json"
    try:
        settings = json.loads(path.read_bytes().strip() or b"{}")
        if not isinstance(settings, dict) or not isinstance(settings.get("env", {}), dict):
            raise ValueError("it and its env must be JSON objects")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        # Carrying on could bill another account than the one that the file names.
        raise RunnerError(
            f"cannot read Claude Code's login settings from {path}: {error}. Fix that file", "fatal"
        ) from None
    return settings


def all_outside(sandbox: Path) -> str:
    """A glob for `claudeMdExcludes`. A backslash escapes nothing there, so odd characters are *."""
    return f"!{re.sub(r'[^A-Za-z0-9/_.-]+', '*', str(sandbox))}/**"


@contextmanager
def fenced(sandbox: Path) -> Iterator[None]:
    """Makes the sandbox an empty repository for a while, if its parents have anything to leak.

    Claude Code looks upwards for skills and agents as far as the first repository's root, and
    tells the model that repository's branch and log. No flag turns that off.
    """
    fence = sandbox / ".git"
    if os.path.lexists(fence) or not any(
        os.path.lexists(parent / name) for parent in sandbox.parents for name in (".git", ".claude")
    ):
        yield
        return
    for name in ("objects", "refs"):
        (fence / name).mkdir(parents=True)
    (fence / "HEAD").write_text("ref: refs/heads/main\n")
    try:
        yield
    finally:
        # Once the agent has run `git init` or `git add`, the repository is part of its work.
        if not any(os.path.lexists(fence / name) for name in ("config", "index")):
            shutil.rmtree(fence, ignore_errors=True)

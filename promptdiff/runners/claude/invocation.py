"""Turns a call into Claude Code's arguments and input."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from promptdiff.runners.claude.isolation import all_outside
from promptdiff.runners.messages import DATA_URI, Part, parts_of, with_images
from promptdiff.runners.protocol import Call, RunnerError

_TOOL = re.compile(r"([^\s,()]+)(?:\((?:[^()]|\([^()]*\))*\))?")  # Read, or Bash(git *)
_RULE_SYNTAX = re.compile(r"[][()*\\]")


def arguments(call: Call, sandbox: Path, system_file: Path, login: Mapping[str, str]) -> list[str]:
    """Values follow an =, so that none is read as a flag or as one more item of a list."""
    flags = [
        "--print",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
        "--strict-mcp-config",
        "--no-session-persistence",
        f"--model={call.model}",
        f"--max-budget-usd={call.max_budget_usd}",
        f"--setting-sources={'project' if call.installed else ''}",
        f"--{'append-' if call.installed else ''}system-prompt-file={system_file}",
        f"--settings={json.dumps({**login, **_settings(call, sandbox)})}",
        *_tool_flags(call, sandbox),
    ]
    if call.max_turns is not None:
        flags.append(f"--max-turns={call.max_turns}")
    return flags


def _tool_flags(call: Call, sandbox: Path) -> list[str]:
    rules = {match[0]: match[1] for match in _TOOL.finditer(call.tools)}
    if not rules:
        return ["--tools="]
    if call.installed and (sandbox / ".claude/skills").is_dir():
        rules["Skill"] = "Skill"  # without that tool, the model is told of no skill
    names = ["default"] if rules.pop("default", None) else dict.fromkeys(rules.values())
    return [
        f"--tools={','.join(names)}",
        "--permission-mode=acceptEdits",
        "--disallowedTools=ListAgents,SendMessage",  # they reach the user's other conversations
        *(f"--allowedTools={rule}" for rule in rules),
    ]


def _settings(call: Call, sandbox: Path) -> dict[str, Any]:
    folders = [folder.resolve() for folder in call.add_dirs]
    return {
        "claudeMdExcludes": [all_outside(sandbox)],
        "permissions": {
            # Not --add-dir, which also loads the folder's skills.
            "additionalDirectories": [str(folder) for folder in folders],
            # All samples share these folders. A denial would also cover a sandbox inside one.
            "deny": [_edits_in(folder) for folder in folders if not sandbox.is_relative_to(folder)],
        },
    }


def _edits_in(folder: Path) -> str:
    return f"Edit(/{_RULE_SYNTAX.sub('?', str(folder))}/**)"


def user_turn(call: Call) -> dict[str, Any]:
    if [turn["role"] for turn in call.messages] != ["user"]:
        raise RunnerError(
            "the claude-p runner takes one user message. For earlier turns, use runner: anthropic",
            "permanent",
        )
    (turn,) = with_images(call.messages, call.images)
    blocks = [_block(part) for part in parts_of(turn.get("content"))]
    if not any(block["type"] == "image" or block["text"].strip() for block in blocks):
        raise RunnerError("the prompt is empty, and Claude Code needs one", "permanent")
    return {
        "type": "user",
        "message": {"role": "user", "content": blocks},
        # Keeps /command and @file plain text, which matters most when a judge reads an answer.
        "client_composed": not call.installed,
    }


def _block(part: Part) -> Part:
    match part:
        case {"type": "text", "text": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "image_url", "image_url": {"url": str(url)}} if uri := DATA_URI.match(url):
            source = {"type": "base64", "media_type": uri[1], "data": uri[2]}
            return {"type": "image", "source": source}
    raise RunnerError("the claude-p runner takes only text and inline images", "permanent")

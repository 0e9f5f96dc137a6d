"""A stand-in for the `claude` executable, for quick tests. Slow tests run the real one.

    def respond(run):
        return "billing" if "refunds" in run.system else {"output": "?", "skills": ["triage"]}

    claude = install_claude(tmp_path / "bin", respond)
    monkeypatch.setenv("PATH", claude.path)

`respond` runs in another process, in the sandbox, from its source alone: it must be a `def`
that imports what it needs. It gets a run with `system`, `prompt`, `images`, `skills` (name to
SKILL.md text), `memory` (CLAUDE.md or AGENTS.md), `flags`, `cwd`, `environment` and `turn`.
It returns the output, or a dict of `output`, `tools` (pairs of name and arguments), `skills`,
`denied`, `cost` and `result` (fields to replace in the result event).
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace


class StandIn:
    def __init__(self, folder):
        self.path = f"{folder}{os.pathsep}{os.environ['PATH']}"
        self._folder = folder

    @property
    def runs(self):
        """Every run so far, oldest first."""
        files = sorted(self._folder.glob("run-*.json"), key=lambda file: file.stat().st_mtime_ns)
        return [SimpleNamespace(**json.loads(file.read_text())) for file in files]


def install_claude(folder, respond="ok"):
    """Writes the executable. `respond` is a function, or what it would always return."""
    import inspect  # the executable starts faster without these
    import shlex
    import textwrap

    folder.mkdir(parents=True, exist_ok=True)
    if callable(respond):
        source = f"{textwrap.dedent(inspect.getsource(respond))}\nrespond = {respond.__name__}\n"
    else:
        source = f"def respond(run):\n    return {respond!r}\n"
    (folder / "respond.py").write_text(source)
    command = shlex.join([sys.executable, "-I", "-S", __file__, str(folder)])
    (folder / "claude").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "claude").chmod(0o755)
    return StandIn(folder)


def _read_run(arguments):
    flags = {}
    for argument in arguments:
        name, _, value = argument.removeprefix("--").partition("=")
        flags[name] = f"{flags[name]},{value}" if name in flags else value
    turn = json.load(sys.stdin)
    blocks = turn["message"]["content"]
    system_file = flags.get("system-prompt-file") or flags["append-system-prompt-file"]
    loads = flags["setting-sources"] == "project"
    skills = Path(".claude/skills").glob("*/SKILL.md") if loads else ()
    memories = [file for file in map(Path, ("CLAUDE.md", "AGENTS.md")) if loads and file.exists()]
    return SimpleNamespace(
        system=Path(system_file).read_bytes().decode(),
        prompt="".join(block["text"] for block in blocks if block["type"] == "text"),
        images=[block["source"] for block in blocks if block["type"] == "image"],
        skills={file.parent.name: file.read_text() for file in skills},
        memory=memories[0].read_text() if memories else "",
        flags=flags,
        cwd=os.getcwd(),
        environment=dict(os.environ),
        turn=turn,
    )


def _events(run, output="", tools=(), skills=(), denied=(), cost=0.001, result=None):
    model = run.flags["model"]

    def said(number, block):
        message = {"id": f"msg_{os.getpid()}_{number}", "model": model, "content": [block]}
        return {"type": "assistant", "message": message, "parent_tool_use_id": None}

    yield {"type": "system", "subtype": "init", "skills": list(run.skills)}
    calls = [*tools, *(("Skill", {"skill": name}) for name in skills)]
    for number, (name, arguments) in enumerate(calls):
        call_id = f"toolu_{number}"
        yield said(number, {"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        answer = {"type": "tool_result", "tool_use_id": call_id, "is_error": name in denied}
        yield {"type": "user", "message": {"content": [answer]}, "parent_tool_use_id": None}
    yield said(len(calls), {"type": "text", "text": output})
    ending = {"subtype": "success", "is_error": False, "result": output}
    if cost > float(run.flags["max-budget-usd"]):
        ending = {"subtype": "error_max_budget_usd", "is_error": True}
    yield {
        "type": "result",
        "total_cost_usd": cost,
        "duration_ms": 100,
        "num_turns": len(calls) + 1,
        "modelUsage": {model: {"inputTokens": 10, "outputTokens": 5}},
        "permission_denials": [{"tool_name": name} for name in denied],
        **ending,
        **(result or {}),
    }


def _main(folder, *arguments):
    run = _read_run(arguments)
    Path(folder, f"run-{os.urandom(8).hex()}.json").write_text(json.dumps(vars(run)))
    script = {}
    exec(Path(folder, "respond.py").read_text(), script)
    answer = script["respond"](run)
    for event in _events(run, **({"output": answer} if isinstance(answer, str) else answer)):
        print(json.dumps(event))
    return int(event["is_error"])


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))

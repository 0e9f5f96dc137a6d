import os
import re
import subprocess
import sys

import pytest

from tests.support.claude_api import MODEL, MessagesApi, claude_environment, whole
from tests.support.edits import job_of_edit
from tests.support.evaluations import parts_of
from tests.support.project import SUITE, scenario

MEMORY = """\
---
note: @no/front.md
---
@AGENTS.md
See @yes/stop.md. Also **@yes/bold.md**, @./yes/part.md#part and @yes/a\\ space.md
Not me@no/mail.md, (@no/bracket.md), `x @no/span.md x`, \\@no/escaped.md, @someone or @no

```
@no/fence.md
```

    @no/indented.md

<!-- @no/comment.md --> @yes/after.md

- `x @yes/item.md x`

> @yes/hop1.md
"""
FILES = {
    **dict.fromkeys(re.findall(r"(?:yes|no)/[\w ]+\.md", MEMORY.replace("\\ ", " ")), ""),
    "CLAUDE.md": MEMORY,
    "AGENTS.md": "@CLAUDE.md",
    **{f"yes/hop{n}.md": f"@hop{n + 1}.md" for n in (1, 2, 3)},
    "yes/hop4.md": "@../no/hop5.md",
    "no/hop5.md": "",
    ".claude/rules/a.md": "@../../yes/data.json",
    "yes/data.json": "",
}
LOADED = {path for path in FILES if not path.startswith("no/")}
AGENT = {"runner": "claude-p", "baseUrl": None, "model": MODEL, "agent": None, "runs": 1}


def write_memory(folder):
    for path, text in FILES.items():
        folder.write(f"prompts/{path}", f"{text}\n\nMARK[{path}]\n")
    files = {"CLAUDE.md": "CLAUDE.md", ".claude": ".claude"}
    folder.suite(**AGENT, files=files, scenarios=[scenario("a")])


def test_imported_files_belong_to_the_arm(folder):
    write_memory(folder)
    arm = parts_of(folder.path / SUITE)[-1]
    assert set(arm.files) == LOADED - {".claude/rules/a.md"} | {".claude"}


def sandbox_of(project, memory):
    project.suite(**AGENT, files={"CLAUDE.md": memory})
    project.save()
    job = job_of_edit(project)
    folders = (job.folders[mount.folder] for mount in job.scenarios[0].proposed.mounts)
    return {each.path: job.blobs[each.blob] for folder in folders for each in folder.entries}


def test_a_linked_file_imports_from_the_folder_that_it_is_really_in(project):
    project.write("docs/memory.md", "@style.md")
    project.write("docs/style.md", "Right.")
    project.write("style.md", "Wrong.")
    os.symlink("docs/memory.md", project.path / "CLAUDE.md")
    assert sandbox_of(project, "/CLAUDE.md")["style.md"] == b"Right."


def test_an_import_from_above_the_sandbox_becomes_a_rule_in_it(project):
    project.write("app/CLAUDE.md", "@../AGENTS.md @../../outside.md @~/own.md")
    project.write("AGENTS.md", "Shared.")
    files = sandbox_of(project, "/app/CLAUDE.md")
    assert files.keys() == {"CLAUDE.md", ".claude/rules/up-AGENTS.md"}


def test_as_a_system_prompt_it_is_followed_by_its_imports(project):
    project.write("CLAUDE.md", "@AGENTS.md")
    project.write("AGENTS.md", "Old.")
    project.suite(agent="/CLAUDE.md")
    project.save()
    project.write("AGENTS.md", "New.")
    job = job_of_edit(project)
    sides = job.scenarios[0].baseline, job.scenarios[0].proposed
    assert [job.blobs[each.system][-4:] for each in sides] == [b"Old.", b"New."]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_imports_the_same(project, encoding):
    project.write("CLAUDE.md", "@a.md\r\n@b.md\r\n".encode(encoding))
    project.write("a.md", "A")
    project.write("b.md", "B")
    assert sandbox_of(project, "/CLAUDE.md").keys() == {"CLAUDE.md", "a.md", "b.md"}


@pytest.mark.slow
def test_the_real_claude_code_loads_the_same_in_the_sandbox_as_in_the_checkout(folder, home):
    write_memory(folder)
    own = ["claude", "-p", "--model", MODEL, "--setting-sources=project", "--strict-mcp-config"]
    ours = [sys.executable, "-m", "promptdiff", "measure", "--scenario", folder.path / SUITE]
    for command in (own, ours):
        with MessagesApi() as api:
            environment = claude_environment(api, home) | {"PROMPTDIFF_HOME": str(home / "state")}
            options = {"cwd": folder.path / "prompts", "env": environment, "input": b"Hello"}
            subprocess.run(command, check=True, timeout=120, **options)
        assert set(re.findall(r"MARK\[(.*?)\]", whole(api.requests[-1]))) == LOADED

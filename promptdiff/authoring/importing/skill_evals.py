"""What Anthropic's skill-creator keeps: `evals/evals.json`, and its list of trigger queries."""

import os
from pathlib import Path
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried, Part, Tests
from promptdiff.authoring.importing.reading import as_list, read_text
from promptdiff.errors import Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.skills import SKILL_FILE, read_skills
from promptdiff.suite.format.keys import Suite
from promptdiff.suite.format.loading import SuiteFile
from promptdiff.suite.reader import Reader

_RUNNER = "claude-p"
# The tool's schema says `expectations`, and its instructions `assertions`. Files have either.
_CHECK_KEYS = ("expectations", "assertions")
_READ_KEYS = (
    *("id", "name", "eval_name", "description", "prompt", "query", "should_trigger"),
    *("expected_output", "files", *_CHECK_KEYS),
)


def skill_of(evals: str) -> tuple[str, str]:
    """The folder and the name of the skill that the file lies in."""
    above = Path(evals).absolute().parents[:3]
    folder = next((each for each in above if (each / SKILL_FILE).is_file()), None)
    if folder is None:
        raise Refusal(
            f"{evals} is in no skill's folder. Move it to evals/ beside the {SKILL_FILE} it tests."
        )
    path = os.path.relpath(folder)
    return path, read_skills(Reader(DiskSource(), SuiteFile("", Suite())), [path])[0].name


def import_skill_evals(draft: Draft, evals: list[Any]) -> None:
    folder, skill = skill_of(draft.source)
    model = {"runner": _RUNNER, "model": RUNNERS[_RUNNER].usual_model}
    judge = {} if draft.suite and draft.suite.judge else model
    scenarios: dict[str, Keys] = {}
    for number, case in enumerate(evals, 1):
        keys = case if isinstance(case, dict) else {}
        kind = "trigger" if "query" in keys else "eval"
        name = str(keys.get("name") or keys.get("eval_name") or f"{kind}-{keys.get('id', number)}")
        name += f"-{number}" * (name in scenarios)
        try:
            scenario = {"name": name, **_task(draft, keys, folder, name)}
        except NotCarried as reason:
            draft.leave_out("test", name, reason)
            continue
        graders: list[Keys] = [
            {"type": "judge", "criteria": each, **judge} for each in _criteria(draft, keys, name)
        ]
        if isinstance(keys.get("should_trigger"), bool):
            graders += [{"type": "skill", "used" if keys["should_trigger"] else "notUsed": [skill]}]
        if kind == "eval":
            scenario |= {"mode": "artifact", "tools": "default"}
        for key in keys:
            if key not in _READ_KEYS and keys[key]:
                part: Part = "check" if isinstance(keys[key], list | dict) else "setting"
                draft.leave_out(part, f"{name}: {key}", "it is no key of skill-creator's")
        scenarios[name] = scenario | ({"grader": graders} if graders else {})
        draft.tests += 1
        draft.checks += len(graders)
    arm = {"skills": [draft.relative(folder)], "delivery": "install", "tools": "Skill,Read"}
    draft.suites.append(Tests(draft.name, list(scenarios.values()), arm | model))
    draft.note_guessed_model()
    if any("tools" in scenario for scenario in scenarios.values()):
        draft.note("If the skill runs scripts, give its scenarios `tools: default,Bash`.")


def _task(draft: Draft, case: Keys, skill_folder: str, name: str) -> Keys:
    prompt = case.get("prompt", case.get("query"))
    if not isinstance(prompt, str) or not prompt.strip():
        raise NotCarried("it has no `prompt`")
    files = [_located(draft, file, skill_folder) for file in as_list(case.get("files"))]
    if not files:
        return {"prompt": prompt}
    seed = os.path.commonpath([os.path.dirname(file) for file in files])
    names = [os.path.relpath(file, seed) for file in files]
    # That folder would give the agent the expectations too.
    is_shared = Path(draft.source).absolute().is_relative_to(seed)
    folder = _copied(draft, files, names) if is_shared else draft.relative(seed)
    draft.changed(
        name, "The agent starts in a copy of the folder of its files, and is told their names"
    )
    return {"prompt": f"{prompt}\n\nInput files: {', '.join(names)}", "seed": folder}


def _copied(draft: Draft, files: list[str], names: list[str]) -> str:
    try:
        texts = [read_text(file) for file in files]
    except Refusal:
        raise NotCarried(
            "its files lie beside the expectations. Move them to evals/files/"
        ) from None
    folder = f"files-{draft.tests + 1}"
    for name, text in zip(names, texts, strict=True):
        draft.add_text(f"{folder}/{name}", text)
    return draft.path_for(folder)


def _located(draft: Draft, file: Any, skill_folder: str) -> str:
    if not isinstance(file, str):
        raise NotCarried("one of its `files` is not a path")
    for folder in (skill_folder, os.path.dirname(draft.source)):
        if os.path.exists(path := os.path.abspath(os.path.join(folder, file))):
            return path
    raise NotCarried(f"its file {file} does not exist")


def _criteria(draft: Draft, case: Keys, name: str) -> list[str]:
    found = []
    written = [each for key in _CHECK_KEYS for each in as_list(case.get(key))]
    for number, each in enumerate(written, 1):
        text = each.get("text") or each.get("description") if isinstance(each, dict) else each
        if isinstance(text, str) and text.strip():
            found.append(text)
        else:
            draft.leave_out(
                "check", f"{name}: expectation {number}", "it has no statement to judge"
            )
    if isinstance(described := case.get("expected_output"), str) and described.strip():
        if found:
            reason = "skill-creator grades only the expectations, where there are any"
            draft.leave_out("setting", f"{name}: expected_output", reason)
        else:
            found.append(described)
    if found:
        draft.changed(
            name,
            "The judge reads the answer and the tool calls, and does not open the files that the "
            "agent made. To check those, add a `command` grader",
        )
    # A judge would take {{name}} for a placeholder.
    return [text.replace("{{", "{ {") for text in found]

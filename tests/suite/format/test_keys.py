"""Walks the key structs, so that a new key cannot be left out of a digest by mistake."""

from typing import Annotated, get_args, get_origin, get_type_hints

import pytest
from msgspec import Struct, inspect

from promptdiff.suite.arm.arm import keys_that_ship, read_arm
from promptdiff.suite.format.keys import JudgeKeys, ScenarioKeys, Suite
from tests.support.evaluations import parts_of
from tests.support.project import SUITE, scenario

PARTS = {"arm", "bench", "transport"}
JUDGE = {"type": "judge", "rubric": "triage.md", "model": "judge", "runner": "openai"}
# Values for the keys whose type does not say what a valid one is.
VALUES = {
    "groupBy": "a",
    **dict.fromkeys(["agent", "template", "promptFile", "rubric", "fixtures"], "other.md"),
    **{key: ["other.md"] for key in ("skills", "baselineSkills", "proposedSkills", "proposed")},
    "baseline": ["other.md"],
    "chat": "chat.yaml",
    "extends": ["base.yaml"],
    "functions": "functions.yaml",
    "files": {"a.md": "other.md"},
    "build": {"command": "true", "inputs": ["other.md"]},
    "app": {"command": "true", "inputs": ["other.md"]},
    "followUps": ["And then?"],
    "render": {"vars": {"a": "b"}},
    "addDirs": ["seed"],
    "seed": "seed",
    "images": ["a.png"],
    "grader": {"type": "text", "contains": ["other"]},
    "scenarios": [scenario("other")],
    "messages": [{"role": "user", "content": "Hello"}],
    "dataset": "rows.csv",
    "gate": {"strict": True},
    "judge": {"baseUrl": "http://localhost/v1", "runner": "openai"},
    "pricing": {},
    "kind": "target",
    "api": "responses",
    "headers": {"x-deployment": "tiny"},
}
# What must be set, or unset, before the key can have any effect.
NEEDS = {
    "build": {"agent": None},
    "app": {"agent": None},
    "chat": {"agent": None},
    "promptFile": {"prompt": None},
}


def keys_of(struct, part=None):
    """Each key's name, type and declared part, which it inherits from the key that holds it."""
    hints = get_type_hints(struct, include_extras=True)
    for field in inspect.type_info(struct).fields:
        hint = hints[field.name]
        marks = get_args(hint)[1:] if get_origin(hint) is Annotated else ()
        yield field.encode_name, field.type, next((m for m in marks if m in [*PARTS]), part)


def undeclared(struct):
    for name, kind, part in keys_of(struct):
        if part is None and isinstance(kind, inspect.StructType):
            yield from (f"{name}.{inner}" for inner in undeclared(kind.cls))
        elif part is None:
            yield name


def another_value(name, kind):
    if name in VALUES:
        return VALUES[name]
    match kind:
        case inspect.Metadata():
            return another_value(name, kind.type)
        case inspect.UnionType():
            return another_value(name, kind.types[0])
        case inspect.LiteralType():
            return next(each for each in kind.values if each not in ("inline", "openai"))
        case inspect.DictType():
            return {"a": "${B}"}
    usual = {inspect.BoolType: True, inspect.IntType: 7, inspect.FloatType: 0.7}
    return usual.get(type(kind), "other")


def cases():
    """Each key as the suite's keys without it and with it."""
    for name, kind, part in keys_of(Suite):
        if part is None:
            for inner, inner_kind, inner_part in keys_of(kind.cls):
                changed = {name: {inner: another_value(inner, inner_kind)}}
                yield pytest.param({}, changed, inner_part, id=f"{name}.{inner}")
        else:
            lone = (
                {"scenarios": None, **scenario("a")}
                if name in ("prompt", "promptFile", "grader", "images")
                else {}
            )
            lone |= {"scenarios": [scenario("a", grader=JUDGE)]} if name == "judge" else {}
            changed = lone | NEEDS.get(name, {}) | {name: another_value(name, kind)}
            yield pytest.param(lone, changed, part, id=name)
    for name, kind, part in keys_of(ScenarioKeys, "bench"):
        plain = scenario("a", dataset="rows.csv") if name in ("each", "groupBy") else scenario("a")
        own = plain | NEEDS.get(name, {}) | {name: another_value(name, kind)}
        yield pytest.param(
            {"scenarios": [plain]}, {"scenarios": [own]}, part, id=f"scenario.{name}"
        )
    for name, kind, part in keys_of(JudgeKeys, "bench"):
        before, after = JUDGE, JUDGE | {name: another_value(name, kind)}
        suites = ({"scenarios": [scenario("a", grader=each)]} for each in (before, after))
        yield pytest.param(*suites, part, id=f"judge.{name}")


def test_every_key_is_declared_as_arm_bench_or_transport():
    class Forgetful(Struct):
        colour: str = ""

    assert list(undeclared(Suite)) == []
    assert list(undeclared(Forgetful)) == ["colour"]


@pytest.mark.parametrize(("before", "after", "part"), list(cases()))
def test_a_key_moves_the_digest_of_its_own_part_and_no_other(folder, before, after, part):
    def manifests(keys):
        folder.suite(**keys)
        source, suite, bench, _, _ = parts_of(folder.path / SUITE)
        arm = read_arm(source, suite, keys_that_ship(suite.keys))
        return {"arm": arm.manifest(), "bench": bench.manifest()}

    files = {"base.yaml": "retries: 1", "functions.yaml": "- name: f", "rows.csv": "a\nb\n"}
    files["chat.yaml"] = "- {role: system, content: Help.}"
    for name in ("other.md", "a.png", "seed/a", *files):
        folder.write(f"prompts/{name}", files.get(name, "Other."))
    old, new = manifests(before), manifests(after)
    assert {name for name in old if old[name] != new[name]} == {part} - {"transport"}

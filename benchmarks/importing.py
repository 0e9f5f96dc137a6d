"""How many of promptfoo's example configs `import` carries over. Takes a promptfoo checkout."""

import argparse
import os
import re
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path
from shutil import copytree

import yaml

from promptdiff.authoring.importing.draft import Options
from promptdiff.authoring.importing.importer import prepare, write
from promptdiff.engine.preflight import validate
from promptdiff.errors import Refusal
from promptdiff.files.disk import DiskSource
from promptdiff.suite.arm.arm import read_arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds, read_bench
from promptdiff.suite.format.loading import read_suite

TARGET = 0.8
# The selection goes by the provider's id alone, and not by what the importer supports.
NO_MODEL = re.compile(
    r"(file|https?|wss?|exec|python|golang|ruby|package|webhook|echo|browser|mcp|sequence|slack"
    r"|promptfoo|opencode|openclaw|bedrock-agent|elevenlabs|fal)\b|.*\.([cm]?[jt]s|py)(:\w+)?$"
)
NOT_CHAT = re.compile(
    r"[:/-](images?|video|audio|voice|live|realtime|sonic|transcription|moderation|embeddings?"
    r"|assistants?|agents?|kb|chatkit|codex-sdk|claude-code|completion|text-generation)([:/-]|$)"
    r"|^openai:codex|flux|sdxl|hello-world"
)


def is_selected(path: Path) -> bool:
    config = yaml.load(path.read_text(), yaml.CSafeLoader)
    if not isinstance(config, dict) or "redteam" in config or "redteam" in str(path):
        return False
    providers = config.get("providers") or config.get("targets") or []
    providers = providers if isinstance(providers, list) else [providers]
    if len(providers) != 1:
        return False
    (provider,) = providers
    name = provider if isinstance(provider, str) else provider.get("id") or next(iter(provider))
    return not NO_MODEL.match(name) and not NOT_CHAT.search(name)


def load(path: str) -> None:
    """From the files as they were written, as a gate reads them. It runs a `build`."""
    source = DiskSource()
    suite = read_suite(source, path)
    bench, arm = read_bench(source, suite), read_arm(source, suite, suite.keys)
    kinds = literal_kinds(bench, first="regression")
    parts = (source, suite, bench, None, arm)
    validate(assemble(*parts, rules="gate", kinds=kinds, environment=os.environ))


def outcome(path: Path, *, trust: bool) -> tuple[str, list[str], bool]:
    """How far it got, why no further, and whether it has an assertion."""
    name = re.sub(r"\W", "-", path.stem)
    try:
        imported = prepare(str(path), Options(name=name, trust=trust))
    except Refusal as refusal:
        return "refused", [str(refusal).rpartition("\n")[2].partition(": ")[2]], False
    write(imported)
    lost = [each.reason for each in imported.omissions if each.part in ("check", "test", "prompt")]
    models = [each.reason for each in imported.omissions if each.part == "model"]
    try:
        for suite in imported.suites:
            load(suite)
    except Refusal as refusal:
        return "does not load", [*(models or [str(refusal)]), *lost], bool(imported.checks)
    return "loads, with something left out" if lost else "whole", lost, bool(imported.checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--each", action="store_true", help="also print each config's outcome")
    parser.add_argument("--trust", action="store_true", help="run the examples' test generators")
    arguments = parser.parse_args()
    # promptfoo too needs it, for a Vertex AI config that names no project.
    os.environ.setdefault("GOOGLE_CLOUD_PROJECT", "example")
    examples = arguments.checkout.absolute() / "examples"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        copytree(examples, ".", dirs_exist_ok=True)
        configs = sorted(Path().rglob("promptfooconfig*"))
        data = [path for path in configs if path.suffix in (".yaml", ".yml", ".json")]
        outcomes = {
            path: outcome(path, trust=arguments.trust) for path in data if is_selected(path)
        }
    for path, (state, reasons, _) in outcomes.items() if arguments.each else ():
        print(f"{path}: {state}", *dict.fromkeys(reasons), sep="\n    ")
    whole = [has_checks for state, _, has_checks in outcomes.values() if state == "whole"]
    print(f"{len(configs)} configs, {len(data)} in YAML or JSON, {len(outcomes)} selected")
    print(f"Load with every assertion: {len(whole) / len(outcomes):.0%} (target {TARGET:.0%})")
    print(f"Of those {len(whole)}, {sum(whole)} have an assertion\n")
    for state, count in Counter(state for state, _, _ in outcomes.values()).most_common():
        print(f"{count:4}  {state}")
    print("\nConfigs by reason, of which one may have several:")
    reasons = Counter(reason for _, each, _ in outcomes.values() for reason in set(each))
    for reason, count in reasons.most_common():
        print(f"{count:4}  {reason}")


if __name__ == "__main__":
    main()

"""Imports a file in this process, and runs the suite that it gives."""

import json
import os

import yaml

from promptdiff.authoring.importing.draft import Options
from promptdiff.authoring.importing.importer import prepare, write
from promptdiff.files.disk import DiskSource
from promptdiff.suite.arm.arm import read_arm
from promptdiff.suite.assembly.assemble import assemble
from promptdiff.suite.bench.bench import literal_kinds, read_bench
from promptdiff.suite.format.loading import read_suite
from tests.support.measuring import run_jobs

HAS_A = [{"type": "contains", "value": "a"}]


def save(path, value):
    """Text as it is, and data in the format that the name has."""
    path = os.path.abspath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if path.endswith(".jsonl") and not isinstance(value, str):
        value = "".join(f"{json.dumps(each)}\n" for each in value)
    elif not isinstance(value, str):
        value = (
            json.dumps(value) if path.endswith(".json") else yaml.safe_dump(value, sort_keys=False)
        )
    with open(path, "w") as file:
        file.write(value)


def imported(path, value=None, **options):
    if value is not None:
        save(path, value)
    outcome = prepare(path, Options(**options))
    write(outcome)
    return outcome


def import_config(options=None, **keys):
    usual = {
        "prompts": ["Say {{word}}"],
        "providers": ["openai:gpt-4.1"],
        "tests": [{"vars": {"word": "a"}, "assert": HAS_A}],
    }
    return imported("promptfooconfig.yaml", usual | keys, **options or {})


def written(outcome, ending):
    (data,) = (data for path, data in outcome.files.items() if path.endswith(ending))
    if ending.endswith(".jsonl"):
        return [json.loads(line) for line in data.decode().splitlines()]
    return yaml.safe_load(data)


def left_out(outcome):
    return [f"{part} {place}: {reason}" for part, place, reason in outcome.omissions]


def job_of_suite(path):
    source = DiskSource()
    suite = read_suite(source, path)
    bench, arm = read_bench(source, suite), read_arm(source, suite, suite.keys)
    kinds = literal_kinds(bench, first="regression")
    parts = (source, suite, bench, None, arm)
    return assemble(*parts, rules="measure", kinds=kinds, environment=os.environ)


def sent(suite):
    return [each.proposed.messages[-1]["content"] for each in job_of_suite(suite).scenarios]


def passes(path):
    """Whether each scenario or row passes one run, by its name."""
    with open(path, "a") as file:
        file.write("runs: 1\n")
    (result,) = run_jobs(job_of_suite(path))
    assert result.errors == []
    return {each.name: each.proposed.passes == 1 for each in result.scenarios}

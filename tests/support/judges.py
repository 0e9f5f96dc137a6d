"""Scripted judges, which read the blocks of a question as a model is asked to."""

import json
import re

from promptdiff.contracts.checks import JudgeCheck, PairwiseCheck
from promptdiff.graders.judging.fixtures import built_in_fixtures
from tests.support.project import obedient

JUDGE = "judge-1"
_SINGLES = built_in_fixtures(JudgeCheck(None, "openai", JUDGE))
_PAIRS = built_in_fixtures(PairwiseCheck(None, "openai", JUDGE))
_GOOD = {each.output for each in _SINGLES if each.expected == "pass"}
_GOOD |= {getattr(each, each.expected) for each in _PAIRS}


def blocks(request):
    """By name. Only tags that end in the first one's code count."""
    code = re.match(r"<\w+ (\w+)>", request.user)[1]
    return dict(re.findall(rf"<(\S+) {code}>\n(.*?)\n</\1 {code}>", request.user, re.DOTALL))


def is_good(output):
    """It knows the built-in fixtures by heart. Any other output is good if it ends in "right"."""
    return output in _GOOD or output.endswith("right")


def fair(request):
    given = blocks(request)
    if "output_A" in given:
        a, b = is_good(given["output_A"]), is_good(given["output_B"])
        return json.dumps({"winner": "tie" if a == b else "A" if a else "B", "reason": "compared"})
    good = is_good(given["output"])
    if scale := re.search(r"to (\d+) \(good\)", request.system):
        rating = re.search(r"rated (\d+)", given["output"])
        score = int(rating[1]) if rating else int(scale[1]) if good else 1
        return json.dumps({"score": score, "reason": "rated it"})
    return json.dumps({"verdict": "pass" if good else "fail", "reason": "read it"})


def with_judge(judge=fair, arm=obedient):
    """An endpoint's script."""
    return lambda request: (judge if request.body["model"].startswith("judge") else arm)(request)


def judge_keys(endpoint, **keys):
    return {"runner": "openai", "model": JUDGE, "baseUrl": endpoint.url} | keys


def questions(endpoint):
    return [each for each in endpoint.requests if each.body["model"].startswith("judge")]


def adopt(project, *scenarios, **keys):
    """Commits a suite with these scenarios, and its judges' records."""
    project.suite(judge=judge_keys(project.endpoint), scenarios=list(scenarios), **keys)
    project.promptdiff("calibrate")
    project.save()
    project.calls()


def by_number(request):
    """An arm. `WRONG a-b` gets wrong the inputs that end in a number from a to b."""
    number = int(request.user.split()[-1])
    spans = re.findall(r"WRONG (\d+)-(\d+)", request.system)
    is_wrong = any(int(a) <= number <= int(b) for a, b in spans)
    return f"answer {number} is {'wrong' if is_wrong else 'right'}"


def write_rows(project, name, rows):
    project.write(f"prompts/{name}", "".join(f"{json.dumps(row)}\n" for row in rows))


def numbered(project, size, grader, **keys):
    """A scenario whose dataset has only inputs, for `by_number`."""
    write_rows(project, "traffic.jsonl", [{"input": f"question {n}"} for n in range(size)])
    return {"name": "traffic", "dataset": "traffic.jsonl", "grader": grader} | keys

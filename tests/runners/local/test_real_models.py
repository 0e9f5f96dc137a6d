import asyncio
from importlib.resources import files

import pytest
import yaml

from promptdiff.contracts.checks import JsonCheck
from promptdiff.graders.json import JsonGrader
from promptdiff.graders.protocol import GradingContext
from promptdiff.runners.local.model import prepare
from tests.support.calls import ask, ask_together, call_of
from tests.support.llama import SMALL_MODEL

pytestmark = pytest.mark.slow

DEMO = files("promptdiff") / "demo"
GREEDY = {"temperature": 0, "max_tokens": 64}


@pytest.fixture(autouse=True)
def shared_conversions(home, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PROMPTDIFF_HOME", str(tmp_path_factory.getbasetemp() / "conversions"))


@pytest.fixture
def model():
    prepare(SMALL_MODEL)
    return SMALL_MODEL


def test_a_converted_model_answers_and_ends_its_reply(model):
    question = "What is the capital of France?"
    reply = ask("local", question, model=model, system="Answer in one sentence.", params=GREEDY)
    assert "Paris" in reply.output
    assert "<|" not in reply.output
    assert (reply.truncated, reply.models) == (None, (model,))


def test_earlier_turns_reach_the_model(model):
    messages = [
        {"role": "user", "content": "My favourite number is 4172."},
        {"role": "assistant", "content": "Your favourite number is 4172."},
        {"role": "user", "content": "Repeat my favourite number."},
    ]
    assert "4172" in ask("local", model=model, messages=messages, params=GREEDY).output


def test_samples_differ_unless_they_share_a_seed(model):
    def stories(*seeds):
        # So hot that no token is likely, and two stories cannot be equal by chance.
        params = {"max_tokens": 20, "temperature": 5}
        calls = [call_of("Tell a story.", model=model, params=params | {"seed": s}) for s in seeds]
        return {reply.output for reply in ask_together("local", calls)}

    assert len(stories(None, None, None)) > 1
    assert len(stories(1, 1, 2)) == 2


@pytest.mark.parametrize(
    ("prompt", "least", "most"), [("vague", 0, 0.25), ("improved", 0.75, 1), ("shortened", 0, 0.25)]
)
def test_the_demos_prompts_pass_as_often_as_its_story_needs(prompt, least, most):
    """They pass none, all and none. The bounds allow for one ticket that a CPU rounds otherwise."""
    suite = yaml.safe_load((DEMO / "orders.promptdiff.yaml").read_text())
    assert suite["requestParams"]["temperature"] == 0
    prepare(suite["model"])
    settings = {
        "model": suite["model"],
        "system": (DEMO / f"{prompt}.md").read_text().strip(),
        "params": suite["requestParams"],
    }
    scenarios = suite["scenarios"]
    replies = ask_together("local", [call_of(each["prompt"], **settings) for each in scenarios])

    def passes(scenario, reply):
        grader = JsonGrader(JsonCheck(assertions=tuple(scenario["grader"]["assert"])))
        return asyncio.run(grader.grade(reply, GradingContext(ask_model=None))).passed

    assert least <= sum(map(passes, scenarios, replies)) / len(scenarios) <= most

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.graders import registry
from promptdiff.graders.protocol import Grade
from tests.support.evaluations import evaluate
from tests.support.project import scenario


class AskingGrader:
    """Asks two questions, from the scenario's input and variables."""

    def __init__(self, check):
        pass

    async def grade(self, reply, context):
        about = (context.messages[-1]["content"], context.variables["topic"])
        said = [await context.ask_model("Ask.", text) for text in about]
        return Grade(detail=" / ".join(said), scores={"judge_score": 1})


def test_a_grader_gets_the_input_and_variables_and_a_model_whose_answers_are_cached(
    folder, model, monkeypatch
):
    def run(topic):
        grader = {"type": "judge", "rubric": "triage.md", "runner": "openai", "model": "judge"}
        own = {"grader": grader | {"baseUrl": model.url}, "render": {"vars": {"topic": topic}}}
        result = evaluate(folder, scenarios=[scenario("refund", **own)], runs=1)
        asked = {request.user for request in model.requests if request.system == "Ask."}
        folder.calls()
        return result.scenarios[0].proposed.outputs[0].detail, asked

    monkeypatch.setitem(registry.GRADERS, JudgeCheck, AskingGrader)
    assert run("money") == ("refund is right / money is right", {"refund ticket", "money"})
    assert run("money")[1] == set()
    assert run("parcels") == ("refund is right / parcels is right", {"parcels"})

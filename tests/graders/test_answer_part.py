import pytest

from promptdiff.contracts.checks import JudgeCheck, SimilarCheck
from promptdiff.contracts.reply import ToolCall
from promptdiff.errors import Refusal
from promptdiff.graders.registry import grader_for

CALL = ToolCall(name="weather", arguments={"places": [{"city": "Oslo"}]})
PATH = "places[0].city"
CHECKS = [JudgeCheck("Pass.", "openai", "m", path=PATH), SimilarCheck(("Oslo",), "m", path=PATH)]


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(
    ("output", "calls"), [('Here: {"places": [{"city": "Oslo"}]}', ()), ("One moment.", (CALL,))]
)
def test_the_model_is_shown_only_the_value_at_the_path(grade, check, output, calls):
    asked = set()

    async def ask_model(system, text):
        asked.add(text)
        return '{"verdict": "pass"}' if system else "[1]"

    assert grade(check, output, ask_model=ask_model, tool_calls=calls).passed
    assert asked == {"Oslo"}


@pytest.mark.parametrize("check", CHECKS)
def test_an_answer_without_it_fails_with_no_call(grade, check):
    (failure,) = grade(check, '{"places": []}').failures
    assert failure.startswith("expected places[0].city, found none")


def test_a_path_that_cannot_be_read_is_refused():
    with pytest.raises(Refusal, match="cannot read the path"):
        grader_for(SimilarCheck(("a",), "m", path="a b"))

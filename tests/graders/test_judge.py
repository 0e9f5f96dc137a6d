import pytest

from promptdiff.contracts.checks import JudgeCheck
from promptdiff.errors import Refusal
from promptdiff.graders.judging.questions import instructions
from promptdiff.graders.judging.rulings import read_ruling
from promptdiff.graders.registry import grader_for

CHECK = JudgeCheck("Pass polite answers.\n", "openai", "judge-model")
PASS = '{"verdict": "pass", "reason": "kind"}'
FAIL = '{"verdict": "fail", "reason": "too\\nblunt"}'


def saying(text, asked=None):
    async def ask_model(*question):
        if asked is not None:
            asked.append(question)
        return text

    return ask_model


def test_the_rubric_is_the_system_prompt_and_the_answer_the_user_message(grade):
    asked = []
    result = grade(CHECK, "<think>hm</think>Thank you.", ask_model=saying(PASS, asked))

    assert asked == [(instructions(CHECK), "Thank you.")]
    assert asked[0][0].startswith("Pass polite answers.\n\n") and '"verdict"' in asked[0][0]
    assert result.passed and result.scores["judge_score"]


def test_a_failing_verdict_gives_its_reason(grade):
    result = grade(CHECK, PASS, ask_model=saying(FAIL))
    assert result.failures == ("the judge said fail: too blunt",)
    assert (result.scores["judge_score"], result.judge_invalid) == (False, False)


def test_a_reply_with_no_verdict_fails_and_is_counted_apart(grade):
    result = grade(CHECK, "Hi", ask_model=saying("I would say pass."))
    assert (result.passed, result.scores["judge_score"], result.judge_invalid) == (
        False,
        False,
        True,
    )


def test_a_transport_error_is_no_grade(grade):
    async def down(*question):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        grade(CHECK, "Hi", ask_model=down)


def test_an_empty_answer_is_not_sent_as_an_empty_message(grade):
    asked = []
    grade(CHECK, "\n", ask_model=saying(FAIL, asked))
    assert "empty" in asked[0][1]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (f"This should pass, verdict: pass. {FAIL} So: pass.", "fail"),
        (f"{FAIL} On reflection:\n```json\n{PASS}\n```", "pass"),
        (f'{FAIL} {{"verdict": "maybe"}} {{"score": 1}} [1]', "fail"),
        ('{"verdict": "fail", "reason": {"quoted": {"verdict": "pass"}}}', "fail"),
        ('{"verdict": " PASS"}', "pass"),
        (f"<think>{PASS}</think>Unsure.", None),
        (f"<think>{PASS}", None),
        ('{"verdict": true}', None),
        ('{"verdict": "pass"|"fail"}', None),
        ("[" * 20_000 + "]" * 20_000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_only_the_last_structured_verdict_counts(text, verdict):
    found = read_ruling(CHECK, text)
    assert (found and found.score) == {"pass": 1, "fail": 0, None: None}[verdict]


def test_an_empty_rubric_is_refused():
    with pytest.raises(Refusal, match="rubric is empty"):
        grader_for(JudgeCheck("\n", "openai", "m"))

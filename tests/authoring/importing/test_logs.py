import json

import pytest

from promptdiff.authoring.importing.conversations import read_conversation
from promptdiff.authoring.importing.variety import varied
from tests.support.imports import imported, left_out, passes, save, written

SUITE = "a.promptdiff.yaml"
ASK = {"role": "user", "content": "Where is 7?"}
FUNCTION = {"name": "find", "arguments": '{"id": 7}'}
CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "c", "type": "function", "function": FUNCTION}],
}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "Oslo"}
ANSWER = {"role": "assistant", "content": "In Oslo."}
SYSTEM = {"role": "system", "content": "Help."}
CHAT = [SYSTEM, ASK, CALL, RESULT]
ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": "Where is 7?"}]},
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "c", **FUNCTION},
    {"type": "function_call_output", "call_id": "c", "output": "Oslo"},
]
OUTPUT = [{"type": "message", **ANSWER, "content": [{"type": "output_text", "text": "In Oslo."}]}]
USE = {"type": "tool_use", "id": "c", "name": "find", "input": {"id": 7}}
BLOCKS = [
    ASK,
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, USE]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "Oslo"}]},
]
MESSAGE = {"type": "message", **ANSWER, "content": [{"type": "text", "text": "In Oslo."}]}


def logged(question, answer=None):
    turns = [SYSTEM, {"role": "user", "content": question}]
    return {"messages": turns + ([{"role": "assistant", "content": answer}] if answer else [])}


@pytest.mark.parametrize(
    "record",
    [
        [*CHAT, ANSWER],
        {"messages": [*CHAT, ANSWER]},
        {"request": {"messages": CHAT}, "response": {"choices": [{"message": ANSWER}]}},
        {"body": {"messages": CHAT}, "response": {"body": {"choices": [{"message": ANSWER}]}}},
        {"input": CHAT, "output": ANSWER},
        {"instructions": "Help.", "input": ITEMS, "output": OUTPUT},
        {"request": {"input": ITEMS}, "response": {"output": OUTPUT}},
        {"system": "Help.", "messages": [*BLOCKS, MESSAGE]},
        {"params": {"messages": BLOCKS}, "result": {"message": MESSAGE}},
        {"messages": BLOCKS, "response": MESSAGE},
        {"messages": BLOCKS, "response": MESSAGE["content"]},
        {"messages": CHAT, "completion": "In Oslo."},
        {"inputs": {"messages": CHAT}, "outputs": {"choices": [{"message": ANSWER}]}},
        {"input": {"inputBodyJson": {"messages": BLOCKS}}, "output": {"outputBodyJson": MESSAGE}},
        {"request": json.dumps({"messages": BLOCKS}), "response": json.dumps(MESSAGE)},
        {"input": json.dumps(CHAT), "output": json.dumps({"choices": [{"message": ANSWER}]})},
        {"input": ITEMS, "response": json.dumps({"object": "response", "output": OUTPUT})},
    ],
)
def test_each_shape_gives_the_same_turns_and_answer(record):
    conversation = read_conversation(record)
    assert (conversation.turns, conversation.answer) == ([ASK, CALL, RESULT], "In Oslo.")


@pytest.mark.parametrize("answer", ['{"choices": ["a"]}', '{"output": "a"}', '[{"type": "text"}]'])
def test_an_answer_in_json_is_not_taken_for_a_reply(answer):
    assert read_conversation({"messages": [ASK], "response": answer}).answer == answer


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ({"choices": [{"message": ANSWER, "finish_reason": "length"}]}, "cut short"),
        (MESSAGE | {"stop_reason": "max_tokens"}, "cut short"),
        ({"status": "incomplete", "output": OUTPUT}, "cut short"),
        ("ChatCompletion(id='a', choices=[])", "repr"),
        ("{'id': 'a', 'choices': []}", "repr"),
    ],
)
def test_what_is_no_whole_answer_is_never_a_reference(response, reason):
    outcome = imported("logs.jsonl", [logged("Hi"), {"messages": [ASK], "response": response}])
    assert outcome.tests == 1 and reason in left_out(outcome)[0]
    assert outcome.notes[0].startswith("No answer was found in 1")


def test_a_log_that_records_its_variables_is_still_a_log():
    assert imported("logs.jsonl", [logged("Hi") | {"vars": {"a": 1}}]).format == "logs"


def test_rows_are_distinct_and_hold_no_system_turn():
    records = [logged("Hi  there", "Hello, you."), logged("Hi there"), logged("Bye")]
    records += [{"messages": [ASK, CALL]}, {"messages": [*CHAT, ANSWER]}]
    outcome = imported("logs.jsonl", records)
    assert written(outcome, "answers.jsonl") == [
        {"input": "Hi  there", "reference": "Hello, you."},
        {"messages": [ASK, CALL, RESULT], "reference": "In Oslo."},
    ]
    assert written(outcome, "calls.jsonl") == [{"input": "Where is 7?", "calls": ["find"]}]
    assert written(outcome, "unanswered.jsonl") == [{"input": "Bye"}]
    assert outcome.notes[0] == "Removed 1 duplicate." and "personal data" in outcome.notes[-1]


@pytest.mark.parametrize("file", ["logs.json", "logs.jsonl"])
def test_a_list_and_lines_are_read_under_either_name(file):
    records = [logged("Hi"), logged("Bye")]
    for text in (json.dumps(records, indent=2), "\r\n".join(map(json.dumps, records))):
        assert imported(file, text).tests == 2


def test_a_line_that_cannot_be_replayed_is_listed():
    audio = {"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}
    stored = {"input": "And then?", "previous_response_id": "r"}
    lines = [json.dumps(each) for each in (logged("Hi"), audio, stored, {"messages": [SYSTEM]}, 3)]
    outcome = imported("logs.jsonl", "\n".join([*lines, '{"messages": [{"ro']))
    assert [line.split(":")[0] for line in left_out(outcome)] == [
        f"test line {number}" for number in range(2, 7)
    ]


def test_a_classifiers_log_is_graded_with_no_judge(echo):
    save(SUITE, "runner: openai\nmodel: m  # mine\nscenarios:\n  # None yet\n")
    records = [logged(text, "billing") for text in ("billing", "invoice", "refund")]
    imported("logs.jsonl", records, suite=SUITE)
    assert list(passes(SUITE).values()) == [True, False, False]


def test_the_judge_is_the_suites_own_model_unless_it_has_one():
    save("app.yaml", "model: mine")
    save(SUITE, "runner: openai\nmodel: {from: app.yaml#model}\n")
    save("b.promptdiff.yaml", "runner: openai\nmodel: mine\njudge: {model: big}\n")
    save("logs.jsonl", [logged("Hi", "Hello there, how are you?")])
    own, judged = (imported("logs.jsonl", suite=each) for each in (SUITE, "b.promptdiff.yaml"))
    assert own.addition[1].count(b"model: mine") == 1 and judged.addition[1].count(b"mine") == 1


def test_a_limit_keeps_the_rare_kinds_and_the_common_one():
    common = [f"Where is my order {number}?" for number in range(500)]
    rare = ["Delete my account", "Je veux un remboursement", "发票在哪里"]
    rows = [*common[:300], *rare, *common[300:]]
    chosen = varied(rows, 10, str)
    assert len(set(chosen)) == 10 and set(rare) < set(chosen)
    assert chosen == varied(rows, 10, str) == sorted(chosen, key=rows.index)

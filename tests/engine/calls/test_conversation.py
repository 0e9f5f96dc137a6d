from tests.support.endpoint import Answer
from tests.support.evaluations import evaluate
from tests.support.project import scenario

CHECKS = "def last(sample):\n    return [t['content'] for t in sample['messages']] == {}\n"


def test_follow_ups_are_sent_after_each_reply_and_every_call_is_graded(folder, model):
    def script(request):
        if request.body["messages"][-1]["content"] == "two":
            return Answer(tool_calls=[("find", {})])
        return f"re {request.user}"

    model.script = script
    folder.write("prompts/checks.py", CHECKS.format(["one", "re one", "two", "re two", "three"]))
    graders = [
        {"type": "tool", "called": ["find"]},
        {"type": "text", "equals": "re three"},
        {"type": "python", "function": "checks.py#last"},
    ]
    talk = scenario("a", prompt="one", followUps=["two", "three"], toolResults={"find": "found"})
    result = evaluate(folder, scenarios=[talk | {"grader": graders}], runs=1)
    assert (result.verdict, result.scenarios[0].proposed.mean_turns) == ("pass", 4)
    longest = max((request.body["messages"][1:] for request in model.requests), key=len)
    said = [turn["content"] for turn in longest]
    assert said == ["one", "re one", "two", None, "found", "re two", "three"]


def test_a_conversation_that_cannot_go_on_fails(folder, model):
    model.script = lambda r: Answer("right", tool_calls=[("pay", {})] * ("kind" in r.system))
    result = evaluate(folder, scenarios=[scenario("a", followUps=["And?"])])
    assert result.verdict == "fail"
    assert "called pay, which has no" in result.scenarios[0].proposed.outputs[0].failures[0]


def test_a_blank_cell_leaves_its_follow_up_out(folder, model):
    model.script = lambda request: "right"
    folder.write("prompts/rows.csv", "prompt,next\na,more\nb,\n")
    rows = {"dataset": "rows.csv", "followUps": ["{{next}}"], "grader": scenario("")["grader"]}
    evaluate(folder, scenarios=[rows])
    assert {request.user for request in model.requests} == {"a", "more", "b"}


def test_an_image_stays_with_the_turn_that_had_it(folder, model):
    model.script = lambda request: "right"
    folder.write("prompts/a.png", b"\x89PNG\r\n\x1a\n")
    evaluate(folder, scenarios=[scenario("a", images=["a.png"], followUps=["And?"])], runs=1)
    turns = next(r.body["messages"] for r in model.requests if r.user == "And?")
    assert (turns[1]["content"][0]["type"], turns[3]["content"]) == ("image_url", "And?")


def test_render_strip_trims_the_prompt_and_leaves_the_users_words(folder, model):
    folder.write("prompts/triage.md", "{% if true %}\nRoute.\n{% endif %}")
    render = {"syntax": "jinja", "strip": True}
    evaluate(folder, scenarios=[scenario("a", prompt="a \t")], render=render, runs=1)
    assert ("Route.", "a \t") in {(request.system, request.user) for request in model.requests}


def test_a_call_to_an_mcp_server_is_graded_and_the_conversation_goes_on(folder, model):
    served = {"type": "mcp_call", "name": "search", "arguments": "{}", "output": "found"}
    model.script = lambda r: Answer(extra={"output": [served]}) if r.user == "And?" else "right"
    grader = {"type": "tool", "called": ["search"]}
    talk = scenario("a", followUps=["And?", "Thanks."], grader=grader)
    tools = {"tools": [{"type": "mcp", "server_label": "wiki"}]}
    result = evaluate(folder, scenarios=[talk], api="responses", requestParams=tools, runs=1)
    assert (result.verdict, result.scenarios[0].proposed.mean_turns) == ("pass", 3)

"""Applications on the real SDKs: a commit that breaks each is blocked."""

import os
import uuid

import pytest

from tests.support.endpoint import Answer
from tests.support.llama import llama_server, write_gguf
from tests.support.project import obedient, scenario
from tests.support.streams import as_asked

pytestmark = pytest.mark.slow

AGENTS = """\
from pathlib import Path
from agents import Agent, Runner

rules = (Path(__file__).parent.parent / "prompts/triage.md").read_text()
billing = Agent(name="billing", instructions=rules, model="scripted")
front = Agent(name="front", instructions="Hand over.", model="scripted", handoffs=[billing])

async def answer(scenario):
    return (await Runner.run(front, scenario["prompt"])).final_output
"""
PIPELINE = """\
import anthropic

client = anthropic.Anthropic()

def stage(system, text):
    turn = {"role": "user", "content": text}
    with client.messages.stream(model="m", max_tokens=12, system=system, messages=[turn]) as stream:
        return "".join(stream.text_stream)

def answer(scenario):
    return stage(open("prompts/triage.md").read(), stage("Restate.", scenario["prompt"]))
"""
VERCEL = """\
import { readFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, streamText } from "ai";

const { prompt }: { prompt: string } = JSON.parse(readFileSync(0, "utf8"));
const system = readFileSync(new URL("../prompts/triage.md", import.meta.url), "utf8");
const first = await generateText({ model: anthropic("m"), system: "Restate.", prompt });
console.log(await streamText({ model: openai("m"), system, prompt: first.text }).text);
"""
MIXED = """\
import openai
from google import genai

gemini, client = genai.Client(), openai.OpenAI()

def answer(scenario):
    gemini.models.embed_content(model="embedder", contents=scenario["prompt"])
    chunks = gemini.models.generate_content_stream(model="m", contents=scenario["prompt"])
    turns = [{"role": "system", "content": open("prompts/triage.md").read()}]
    turns.append({"role": "user", "content": "".join(chunk.text for chunk in chunks)})
    for chunk in client.chat.completions.create(model="m", messages=turns, stream=True):
        yield chunk.choices[0].delta.content or ""
"""
TOOLS = """\
import anthropic
from agents import Agent, Runner, function_tool
from google import genai

gemini, claude = genai.Client(), anthropic.Anthropic()

def find(order: int) -> str:
    "Finds an order."
    return f"order {order} is paid"

async def answer(scenario):
    ask = scenario["prompt"] + open("prompts/triage.md").read()
    await Runner.run(Agent(name="a", model="m", tools=[function_tool(find)]), ask)
    gemini.models.generate_content(model="m", contents=ask, config={"tools": [find]})
    turns, tools = [{"role": "user", "content": ask}], [anthropic.beta_tool(find)]
    claude.beta.messages.tool_runner(model="m", max_tokens=9, messages=turns, tools=tools).until_done()
    return "right"
"""  # noqa: E501


def restating(request):
    if "/models/" in request.path:
        return "refund restated"
    if request.system == "Restate.":
        return f"{request.user} {uuid.uuid4().hex}"
    return obedient(request)


@pytest.fixture
def commit(hooked, model):
    """Sets the application up, and returns how to commit with nothing of this environment."""
    for name in (".venv", "node_modules"):
        (hooked.path / name).symlink_to(os.path.join(os.environ["TEST_SDKS"], name))
    hooked.write(".gitignore", ".venv\nnode_modules\n")
    model.script, root = as_asked(restating), model.url.removesuffix("/v1")
    kept = {n: os.environ[n] for n in ("PATH", "HOME", "PROMPTDIFF_HOME", "GIT_CONFIG_NOSYSTEM")}
    kept |= {"OPENAI_BASE_URL": model.url, "ANTHROPIC_BASE_URL": root}
    kept |= {"GOOGLE_GEMINI_BASE_URL": root, "OPENAI_AGENTS_DISABLE_TRACING": "1"}

    def run(code, **variables):
        hooked.git("add", "-A")
        model.requests.clear()
        return hooked.git("commit", "-m", "A change", code=code, env=kept | variables)

    return run


def set_up(project, file, code, **keys):
    project.write(f"app/{file}", code)
    is_python = file.endswith(".py")
    entry = {"function": f"../app/{file}#answer"} if is_python else {"command": f"node app/{file}"}
    usual = dict.fromkeys(["agent", "runner", "model", "baseUrl"])
    usual |= {"app": entry | {"inputs": ["/app/**", "/prompts/*.md"]}, "concurrency": 2}
    project.suite(**usual | {"scenarios": [scenario("refund")]} | keys)
    project.save()


def test_the_second_agent_of_a_handoff(hooked, model, commit):
    handoff = Answer(tool_calls=[("transfer_to_billing", {})])
    model.script = lambda r: handoff if r.system == "Hand over." else obedient(r)
    graders = [scenario("")["grader"], {"type": "tool", "called": ["transfer_to_billing"]}]
    set_up(hooked, "bot.py", AGENTS, scenarios=[scenario("refund", grader=graders)])
    hooked.edit("Be kind.")
    commit(0)
    hooked.edit("BREAK refund")
    assert "--bypass refund " in commit(1).step("Ship it anyway")


def test_a_streaming_pipeline_calls_only_its_second_stage_again(hooked, model, commit):
    set_up(hooked, "pipeline.py", PIPELINE, runs=12)
    hooked.edit("Be kind.")
    commit(0)
    hooked.edit("BREAK refund")
    assert "--bypass refund " in commit(1).step("Ship it anyway")
    assert all(request.body["stream"] for request in model.requests)
    assert model.requests and "Restate." not in {request.system for request in model.requests}


def test_typescript_on_the_vercel_sdk(hooked, model, commit):
    set_up(hooked, "answer.mts", VERCEL, runs=3)
    hooked.edit("BREAK refund")
    assert "--bypass refund " in commit(1).step("Ship it anyway")
    assert {request.path for request in model.requests} == {"/v1/messages", "/v1/responses"}


def test_gemini_and_a_streamed_chat_completion(hooked, commit):
    set_up(hooked, "mixed.py", MIXED, concurrency=1)
    hooked.edit("BREAK refund")
    assert "--bypass refund " in commit(1).step("Ship it anyway")


def test_graders_get_the_results_of_each_sdks_tools(hooked, model, commit):
    calling = Answer(tool_calls=[("find", {"order": 7})])
    model.script = as_asked(lambda request: "Done." if "is paid" in str(request.body) else calling)
    paid = ["order 7 is paid", '{"result": "order 7 is paid"}', "order 7 is paid"]
    check = f"assert [each['result'] for each in sample['toolCalls']] == {paid}"
    hooked.write("prompts/check.py", f"def grade(sample):\n    {check}\n")
    graded = scenario("refund", grader={"type": "python", "function": "check.py#grade"})
    set_up(hooked, "tools.py", TOOLS, scenarios=[graded], runs=1, concurrency=1)
    hooked.edit("Be kind.")
    assert "1/1" in commit(0).text


def test_the_pipeline_on_a_real_server(hooked, commit, tmp_path):
    """Greedy, and with an edit that leaves the model no way to the answer."""
    code = PIPELINE.replace("max_tokens=12", 'max_tokens=12, extra_body={"temperature": 0}')
    code = code[: code.index("    return stage(open")]
    code += '    stage("Restate.", scenario["prompt"])\n'
    code += '    return stage("Answer briefly.", open("prompts/triage.md").read())\n'
    paris = scenario("capital", grader={"type": "text", "contains": ["Paris"]})
    hooked.write("prompts/triage.md", "What is the capital of France?")
    set_up(hooked, "pipeline.py", code, scenarios=[paris], runs=2, concurrency=1)
    hooked.write("prompts/triage.md", "What is the capital of Italy?")
    key = "a-key-for-this-server"
    with llama_server(write_gguf(tmp_path / "model.gguf"), key=key, context=512) as url:
        blocked = commit(1, ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY=key)
    assert "--bypass capital " in blocked.step("Ship it anyway") and "Rome" in blocked.text

import re
from contextlib import chdir

import pytest
import yaml

from promptdiff.authoring.init.models import Choices
from promptdiff.authoring.init.suites import suite_for
from promptdiff.errors import Refusal
from tests.support.evaluations import job_of

GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"
GUESSED = {"runner": "openai", "model": "gpt-6-luna"}
CHAT = "messages:\n- {role: system, content: 'For {{shop}}.'}\n- {role: user, content: '{{ask}}'}\n"
CONSTANTS = """\
MODEL = "claude-haiku-5-5"
MAX_TOKENS = 99
SYSTEM = "Help with {topic} today."
TURNS = [{"role": "system", "content": "Be brief."}]
class Texts:
    farewell = "Say goodbye."
BUILT = load("a b")
def answer(scenario): return reply(scenario["prompt"])
async def reply(question): ...
"""


@pytest.fixture
def init(folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")

    def init(written, text, **choices):
        folder.write(written.partition("#")[0], text)
        with chdir(folder.path):
            return suite_for(written, Choices(**choices))

    return init


def keys_of(suite):
    keys = yaml.safe_load(suite.text)
    assert keys.pop("runs") == 5 and keys.pop("scenarios") is None
    return keys


@pytest.mark.parametrize(
    ("written", "text", "keys"),
    [
        ("a.md", 'Reply with `{x}` as {"a": 1}.', {"agent": "a.md"} | GUESSED),
        ("a.md", r"Start with \documentclass{article}.", {"agent": "a.md"} | GUESSED),
        (
            "a.yaml#system",
            "system: Reply in ```yaml\nuser: '{{ n }} ideas for {{ diff|trim }}: ```yaml'",
            {"agent": "a.yaml#system", "template": "a.yaml#user"}
            | {"render": {"syntax": "jinja", "vars": None}}
            | GUESSED,
        ),
        ("a.prompt", "Help.", {"agent": "a.prompt"} | GUESSED),
        (
            "a.md",
            "---\nmodel: gpt-4o\ntemperature: 0\n---\nHelp.",
            {
                "agent": "a.md",
                "runner": "openai",
                "model": {"from": "a.md#model"},
                "requestParams": {"temperature": {"from": "a.md#temperature"}},
            },
        ),
        ("a.md", "---\nmodel: inherit\n---\nHelp.", {"agent": "a.md"} | GUESSED),
        (
            "user.txt",
            "Sum up ```{text}```",
            {"template": "user.txt", "render": {"syntax": "format", "input": "text"}} | GUESSED,
        ),
        (
            "a.py#SUM_SYSTEM_PROMPT",
            'N = 3\nSUM_SYSTEM_PROMPT = "Sum up."\nSUM_PROMPT = "Of {{x}}"\nUSER_PROMPT = "A b"',
            {"agent": "a.py#SUM_SYSTEM_PROMPT", "template": "a.py#SUM_PROMPT"}
            | {"render": {"input": "x"}}
            | GUESSED,
        ),
        (
            "a.py#PAIRS",
            'PAIRS = [("system", "Help."), ("human", "{ask}")]',
            {"chat": "a.py#PAIRS", "render": {"syntax": "format", "input": "ask"}} | GUESSED,
        ),
        (
            "a.yaml#bot.system",
            "model: o3\nbot: {system: Help., user_prompt: 'Q: {{q}}'}",
            {
                "agent": "a.yaml#bot.system",
                "template": "a.yaml#bot.user_prompt",
                "runner": "openai",
                "model": {"from": "a.yaml#model"},
                "render": {"input": "q"},
            },
        ),
        (
            "a.py#SYSTEM",
            CONSTANTS,
            {
                "agent": "a.py#SYSTEM",
                "runner": "anthropic",
                "model": {"from": "a.py#MODEL"},
                "requestParams": {"max_tokens": {"from": "a.py#MAX_TOKENS"}},
                "render": {"syntax": "format", "vars": None},
            },
        ),
        (
            "a.py#TURNS",
            'TURNS = [{"role": "system", "content": "Hi"}]\ncreate(model="gpt-4o")',
            {"chat": "a.py#TURNS", "runner": "openai", "model": "gpt-4o"},
        ),
        (
            "a.prompt.yml",
            f"model: openai/gpt-4o\n{CHAT}",
            {
                "chat": "a.prompt.yml",
                "runner": "openai",
                "render": {"input": "ask", "vars": None},
            },
        ),
        (
            "a.prompty",
            "---\nmodel: {id: c, provider: anthropic}\n---\nsystem:\nHelp.\nuser:\n{{ q }}",
            {"chat": "a.prompty", "runner": "anthropic", "render": {"input": "q"}},
        ),
        (
            "a.prompt",
            "---\nmodel: googleai/gemini-pro\n---\nTell me about {{input}}",
            {
                "chat": "a.prompt",
                "runner": "openai",
                "baseUrl": GEMINI,
                "apiKeyEnv": "GEMINI_API_KEY",
            },
        ),
    ],
)
def test_the_suite_sends_what_the_file_says(init, written, text, keys):
    assert keys_of(init(written, text)) == keys


@pytest.mark.parametrize(("role", "key"), [("system", "agent"), ("user", "template")])
def test_the_user_says_which_turn_a_text_is(init, role, key):
    keys = keys_of(init("a.md", "Sum up {{text}} for $5, as in `$price`.", role=role))
    assert keys.keys() & {"agent", "template"} == {key}


def test_a_system_file_is_sent_with_the_users_file_beside_it(init, folder):
    folder.write("p/sum.user.md", "Of {{input}}")
    folder.write("p/other.user.md", "No")
    keys = keys_of(init("./p/sum.system.md", "Sum up."))
    assert (keys["agent"], keys["template"]) == ("sum.system.md", "sum.user.md")


def test_flags_win_over_the_file_and_are_no_guess(init):
    suite = init("a.yaml", f"model: claude-x\n{CHAT}", model="mine", base_url="http://host/v1")
    keys = keys_of(suite)
    assert (keys["runner"], keys["model"], keys["baseUrl"]) == ("openai", "mine", "http://host/v1")
    assert "guess" not in suite.text + "".join(suite.remarks)


@pytest.mark.parametrize(
    ("name", "base_url", "runner"),
    [
        ("us.amazon.nova-pro-v1:0", None, "bedrock"),
        ("anthropic.claude-haiku-5-5", "https://vpce-a.eu-west-1.vpce.amazonaws.com/", "bedrock"),
        ("arn:aws:bedrock:eu-west-1:1:application-inference-profile/a", None, "bedrock"),
        ("us.amazon.nova-pro-v1:0", "http://localhost:4000", "openai"),
        ("llama3.2:3b", None, "openai"),
        ("mistral.q4.gguf", None, "openai"),
    ],
)
def test_a_model_with_one_of_bedrocks_names_is_called_there(init, name, base_url, runner):
    keys = keys_of(init("a.md", "Be brief.", model=name, base_url=base_url))
    assert keys["runner"] == runner
    assert ("amazonaws.com" in keys.get("baseUrl", "")) == (runner == "bedrock")


def test_no_variable_gets_a_value_that_could_switch_a_branch(init, folder):
    suite = init("a.j2", "{% if vip %}Be quick.{% else %}Be slow.{% endif %}")
    assert "no values yet: vip" in suite.remarks[-1]
    example = re.sub(r"(?m)^  # (- name|  \w)", r"  \1", suite.text)
    with pytest.raises(Refusal, match="'vip' is undefined"):
        job_of(folder.write(suite.path, example))
    job = job_of(folder.write(suite.path, example.replace("# vip:", "vip: true")))
    assert b"Be quick." in job.blobs.values()


def test_a_python_file_is_answered_with_what_could_be_named_in_it(init):
    with pytest.raises(Refusal) as refusal:
        init("a.py", CONSTANTS)
    named = re.findall(r"init 'a\.py#([\w.]+)'", str(refusal.value))
    assert sorted(named) == ["SYSTEM", "TURNS", "Texts.farewell", "answer"]


@pytest.mark.parametrize(
    ("written", "text", "entry"),
    [
        (
            "evals/run.py#answer",
            "import os\nfrom app.bot import reply\ndef answer(s): return reply(s['prompt'])",
            {"function": "run.py#answer"},
        ),
        (
            "evals/run.mjs",
            'import "../app/bot.js";\nconst { prompt } = JSON.parse(readFileSync(0));',
            {"command": "node run.mjs"},
        ),
    ],
)
def test_an_applications_inputs_are_the_folders_that_it_reaches(
    init, project, written, text, entry
):
    project.write("app/bot.py", "from . import tools\nopen(ROOT / 'prompts' / 'triage.md')")
    project.write("app/tools.py", "open('settings.toml'), open('.env')")
    project.write("app/bot.ts", "read('prompts/triage.md', 'settings.toml', '.env')")
    for name in ("settings.toml", ".env", "unrelated/a.py"):
        project.write(name, "")
    inputs = ["/app/**", "/evals/**", "/prompts/**", "/settings.toml"]
    assert keys_of(init(written, text)) == {"app": entry | {"inputs": inputs}}


@pytest.mark.parametrize(
    ("written", "text", "message"),
    [
        ("a.py#reply", CONSTANTS, 'return await reply(scenario["prompt"])'),
        ("a.py#BUILT", CONSTANTS, "cannot be read as a constant"),
        ("a.py#TURNS[0].content", CONSTANTS, "name 'a.py#TURNS'"),
        ("a.yaml#messages[0].content", CHAT, "name 'a.yaml'"),
        ("a.yaml", "bot: {text: Help me.}", "init 'a.yaml#bot.text'"),
        ("a.ts", "export const system = 'Help.'", "is source code"),
        ("a.md", "{{#if vip}}Hi{{/if}}", "only your own code can fill"),
        ("a.md", 'Help {user}. Reply {"a": 1}', "is no format string"),
        ("a.py#SUM", 'SUM = "Sum up {text}"', "init 'a.py#SUM' --role user"),
        ("ecosystem.j2", "{% for d in docs %}{{ d }}{% endfor %}", "has placeholders (docs)"),
        ("a.md", "# System\nHelp.\n\n# User\nHi", "marks several turns"),
        ("system.md", "Today is %(date)s.", "holds %(date)s"),
        ("system.md", "You work for $company.", "holds $company"),
        ("system.md", "You work for {{{company}}}.", "holds {{{company}}}"),
        ("a.py#P[0][1]", 'P = [("system", "Help."), ("human", "Hi")]', "name 'a.py#P'"),
        ("a.yaml#system", "system: Help.\nmessages: [[user, Hi]]", "name 'a.yaml'"),
        ("a.yaml#system", "system: Help.\nexamples: [a, b]", "a.yaml#examples goes with"),
        ("a.yaml#goal", "{role: A, goal: B c, backstory: D}", "a.yaml#role goes with"),
        ("system.md", "{{ a | }}", "is not valid Jinja, so"),
        ("a.md", "\n", "is empty"),
        ("_a.prompt", "Hi", "is a partial"),
        ("a.prompt", "---\nmodel: a/b\n  bad: [\n---\nHi", "not valid YAML"),
        ("a.prompt", "---\ntools: [find]\n---\nHi", "could start with:\n  chat: a.prompt"),
        ("a.prompt", '{{#role "user"}}Hi{{/role}}\n{{history}}', "drops the text"),
    ],
)
def test_what_would_give_a_wrong_suite_is_refused(init, written, text, message):
    with pytest.raises(Refusal, match=re.escape(message)):
        init(written, text)

import re

import pytest

from promptdiff import limits
from promptdiff.errors import Refusal
from tests.support.evaluations import job_of, parts_of
from tests.support.project import PROMPT, SUITE, scenario

HEAD = "agent: triage.md\nmodel: m\n"
GRADER = "grader: {type: text, contains: x}\n"


def request_of(folder):
    job = job_of(folder.path / SUITE)
    request = job.scenarios[0].proposed
    return job.blobs[request.system].decode(), request.messages[-1]["content"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (f"{HEAD}scenarios: [{{prompt: hi, kind: target}}]\n", "needs a `grader`"),
        (f"agent: triage.md\nprompt: hi\n{GRADER}", "`model` is missing"),
        (f"{HEAD}model: n\n", 'line 3: the key "model" is given twice'),
        (f"{HEAD}prompt: Order #123 is late\n{GRADER}", "cuts the text short"),
        (f"{HEAD}prompt: {{{{name}}}}\n", "needs quotes"),
        (f"{HEAD}scenarios:\n\t- name: a\n", "spaces, not tabs"),
        (f"{HEAD}<<<<<<< HEAD\nruns: 1\n=======\n", "conflict markers"),
        (f"{HEAD}prompt: !include ask.md\n", "prompt: the YAML tag !include on line 3"),
        (f"{HEAD}runs: many\n", "runs: expected a whole number"),
        (f"{HEAD}runs: {limits.RUNS + 1}\n", "runs: expected a whole number <= 1000"),
        (f"{HEAD}runner: opneai\n", 'Did you mean "openai"?'),
        (f"{HEAD}prompt: hi\ngrader: {{type: jsn}}\n", 'Did you mean "json"?'),
        (f"{HEAD}prompt: hi\n{GRADER}images: triage.md\n", "is not an image"),
        (f"{HEAD}prompt: hi\n{GRADER}gate: {{cost_per_run: {{tolerance: $1}}}}\n", "percentage"),
        (
            f"{HEAD}{GRADER}scenarios: [{{name: a, prompt: x}}, {{name: a, prompt: y}}]",
            'two scenarios are named "a"',
        ),
        (f"{HEAD}{GRADER}scenarios: [{{messages: [{{role: bot}}]}}]", "messages[0] needs a `role`"),
        (f"{HEAD}{GRADER}prompt: hi\nextends: triage.promptdiff.yaml\n", "extends itself"),
        (f"{HEAD}{GRADER}prompt: hi\nfiles: {{../x: triage.md}}\n", "inside the sandbox"),
        (
            f"{HEAD}{GRADER}prompt: hi\ndelivery: install\nrender: {{}}\n",
            "cannot be used with install",
        ),
        (f"{HEAD}{GRADER}prompt: hi\ndelivery: install\ntools: ''\n", "needs tools"),
        (f"{HEAD}{GRADER}prompt: hi\ntemplate: triage.md\n", "no `input` placeholder"),
        (f"{HEAD}{GRADER}prompt: 'hi {{{{who}}}}'\nrender: {{}}\n", "nothing is bound to who"),
        (
            "x-a: &a [1,1,1,1,1,1,1,1,1,1]\n"
            + "".join(
                f"x-{b}: &{b} [{f'*{a},' * 10}]\n"
                for a, b in zip("abcdefg", "bcdefgh", strict=True)
            ),
            "expands to more than",
        ),
    ],
)
def test_a_bad_suite_is_refused_with_its_file_and_the_cause(folder, text, message):
    folder.write(SUITE, text)
    with pytest.raises(Refusal, match=f"triage.promptdiff.yaml.*{re.escape(message)}"):
        job_of(folder.path / SUITE)


def test_plain_yaml_words_stay_text_where_text_is_wanted(folder):
    folder.write(
        SUITE, f"{HEAD}prompt: no\ngrader: {{type: text, contains: [yes, 1.10, 007]}}\n_note: x\n"
    )
    (found,) = job_of(folder.path / SUITE).scenarios
    assert (found.name, found.proposed.messages[0]["content"]) == ("triage", "no")
    assert found.checks[0].contains == ("yes", "1.10", "007")


def test_a_turns_content_and_a_code_stay_as_they_were_typed(folder):
    turns = "messages: [{role: user, content: 1.10}], toolResults: {find: {zip: 02134}}"
    folder.write(SUITE, f"{HEAD}{GRADER}pricing: {{_note: x}}\nscenarios: [{{{turns}}}]")
    request = job_of(folder.path / SUITE).scenarios[0].proposed
    assert request.messages[0]["content"] == "1.10"
    assert request.tool_results == {"find": {"zip": "02134"}}


def test_a_bom_crlf_and_frontmatter_change_no_request(folder):
    folder.write(PROMPT, "\ufeff---\r\nname: x\r\n---\r\n\r\nOne\r\nTwo\r\n")
    folder.write("prompts/skill/SKILL.md", "---\nname: y\n---\nThree\n")
    folder.suite(skills=["skill"])
    assert request_of(folder)[0] == "One\nTwo\n\nThree"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_prompt_and_a_suite_in_utf_16_are_read(folder, encoding):
    folder.write(PROMPT, "\ufeffGrüße\r\n".encode(encoding))
    folder.write(SUITE, f"\ufeff{HEAD}prompt: é\n{GRADER}".encode(encoding))
    assert request_of(folder) == ("Grüße", "é")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32"])
def test_a_prompt_in_another_encoding_is_refused(folder, encoding):
    folder.write(PROMPT, "Grüße".encode(encoding))
    with pytest.raises(Refusal, match="Save it as UTF-8"):
        request_of(folder)


@pytest.mark.parametrize(
    "keys",
    [
        f"{GRADER}prompt: Order #A12 is late",
        f"{GRADER}prompt: #urgent help",
        "prompt: hi\ngrader:\n  type: text\n  contains:\n  - order #123",
        "prompt: hi\ngrader:\n  type: text\n  regex:\n  - colour #[0-9a-f]+",
        f"{GRADER}prompt: hi\nrender:\n  vars:\n    channel: Ask in #help",
        f"{GRADER}scenarios:\n- messages:\n  - role: user\n    content: é  #7",
        f"{GRADER}scenarios:\n- prompt: hi\n  toolResults:\n    find: parcel #B",
        f"{GRADER}promptFile: c.yaml#ask",
        f"{GRADER}prompt: hi\nfunctions: c.yaml#tools",
    ],
)
def test_text_that_yaml_cuts_at_a_hash_is_refused(folder, keys):
    folder.write("prompts/c.yaml", "ask: See #faq\ntools:\n- name: f\n  description: Find order #N")
    folder.write(SUITE, HEAD + keys)
    with pytest.raises(Refusal, match=r"yaml: line \d+: .* cuts the text short. Quote the text"):
        request_of(folder)


def test_a_comment_is_not_taken_for_cut_text(folder):
    folder.write("prompts/c.yaml", "model: m #gpt-4\nunused: Order #1\n")
    keys = "agent: triage.md #main\nmodel: {from: c.yaml#model}\nruns: 3 #2 was too few\n"
    folder.write(SUITE, f"{keys}{GRADER}prompt: 'Order #1' #why\nrender:\n vars:\n  a: b # c\n")
    assert request_of(folder)[1] == "Order #1"


@pytest.mark.parametrize(
    "block",
    [
        "Never refund.",
        "# Rules",
        "- Be kind\n- Be brief",
        "You are a router. Rules: be kind.",
        "Note: be kind.\nNever refund.",
        "Note: never refund anyone.",
        "Name: Ava\nTone: formal",
        "Important: rules: be kind",
        "note: never refund anyone",
        "rules:\n- never refund",
        "注意: 不要退款",
    ],
)
def test_prose_between_two_rules_is_part_of_the_prompt(folder, block):
    folder.write(PROMPT, f"---\n{block}\n---\nBody")
    assert request_of(folder)[0] == f"---\n{block}\n---\nBody"


@pytest.mark.parametrize(
    "block",
    [
        "",
        "# Settings\ntools:\n- Read\nlast edited: today\n",
        '{"model": "m"}\n',
        "title: Ticket triage\nNote: for the support team\n",
        "team: support\nmax_tokens: 5\nlabels: [a, b]\n",
        "input:\n  schema:\n    who: string, the customer\n",
        "name: a\ndescription: Use when: asked\n",
        "name: a\ndescription: Examples:\n\n<example>\nuser: hi\n</example>\ncolor: red\n",
    ],
)
def test_a_mapping_is_frontmatter_even_with_an_agents_loose_description(folder, block):
    folder.write(PROMPT, f"---\n{block}---\nBody")
    assert request_of(folder)[0] == "Body"


def test_a_selector_reads_a_block_that_could_be_prose(folder):
    folder.write(PROMPT, "---\nSystem: Never refund anyone.\n---\nBody")
    folder.suite(agent="triage.md#System")
    assert request_of(folder)[0] == "Never refund anyone."


def test_bindings_are_files_or_literals_and_the_scenarios_win(folder):
    folder.write(PROMPT, "{{a}} {{ b }} {{c}} {{d.e-f}}")
    folder.write("prompts/a.txt", "file {{b}}")
    folder.write("prompts/user.md", "<{{input}}> {{b}}")
    bindings = {"a": "a.txt", "b": "top", "c": {"text": "a.txt"}, "d.e-f": "missing.md"}
    own = scenario("s", prompt="{{b}}", render={"vars": {"b": "own"}})
    folder.suite(render={"vars": bindings}, template="user.md", scenarios=[own])
    assert request_of(folder) == ("file {{b}} own a.txt missing.md", "<own> own")
    assert "looks like a path" in job_of(folder.path / SUITE).warnings[0]


@pytest.mark.parametrize(
    ("file", "text", "selector"),
    [
        ("c.yaml", "messages:\n- content: |-\n    Be kind.\n", "messages[0].content"),
        ("c.json", '{"a b": {"c": "Be kind."}}', '["a b"].c'),
        ("c.toml", '[bot]\nsystem = "Be kind."', "bot.system"),
        ("c.py", 'raise SystemExit\nS: str = "Be " "kind."', "S"),
        ("c.yaml", "other: !secret x\nsystem: !!str Be kind.", "system"),
        ("c.py", 'A = S = "Be kind."\nprint(S.upper())', "S"),
        ("c.py", 'class P:\n    S = {"en": "Be kind."}', "P.S.en"),
    ],
)
def test_a_selector_picks_one_value(folder, file, text, selector):
    folder.write(f"prompts/{file}", text)
    folder.suite(agent=f"{file}#{selector}")
    assert request_of(folder)[0] == "Be kind."
    folder.suite(agent=f"{file}#nope")
    with pytest.raises(Refusal, match=f"{file}#nope"):
        request_of(folder)


@pytest.mark.parametrize(
    "line",
    [
        'P = {"a": [f"Hello {os.getlogin()}"]}',
        'P["a"][0] = "y"',
        'P["a"].insert(0, "y")',
        "from other import PROMPTS as P",
        "def load():\n    global P",
    ],
)
def test_a_python_value_that_needs_running_is_refused(folder, line):
    folder.write("prompts/c.py", f'P = {{"a": ["x"]}}\n{line}')
    folder.suite(agent="c.py#P.a[0]")
    with pytest.raises(Refusal, match="build"):
        request_of(folder)


def test_an_extended_files_paths_stay_relative_to_it(folder):
    folder.write("shared/base.yaml", "model: m\nskills: tone.md\nrequestParams: {a: 1, b: 1}\n")
    folder.write("shared/tone.md", "Tone.")
    folder.write(
        SUITE, f"extends: ../shared/base.yaml\nrequestParams: {{b: 2}}\nprompt: hi\n{GRADER}"
    )
    assert request_of(folder)[0] == "Tone."
    assert parts_of(folder.path / SUITE)[-1].params == {"a": 1, "b": 2}


def test_two_skills_of_one_name_are_refused_and_a_long_description_is_warned_of(folder):
    for name in "ab":
        folder.write(
            f"prompts/{name}/SKILL.md", f"---\nname: same\ndescription: {'x' * 1025}\n---\n"
        )
    folder.suite(delivery="install", skills=["a"])
    assert "over 1,024 characters" in job_of(folder.path / SUITE).warnings[0]
    folder.suite(delivery="install", skills=["a", "b/SKILL.md"])
    with pytest.raises(Refusal, match='both named "same"'):
        job_of(folder.path / SUITE)


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("SUITE_BYTES", "Move its cases to a dataset"),
        ("FILE_BYTES", "for one file"),
        ("SCENARIOS", "limit of 2 scenarios"),
        ("SAMPLES", "limit of 2 samples"),
        ("JOB_BYTES", "prompts, images and folders"),
    ],
)
def test_each_limit_is_a_refusal(folder, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(Refusal, match=message):
        job_of(folder.path / SUITE)

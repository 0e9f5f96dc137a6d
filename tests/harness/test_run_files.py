import json
import os
import sys

import pytest

from tests.support.claude_api import API_KEY, MODEL, MessagesApi, claude_environment, in_turn, use
from tests.support.claude_stand_in import install_claude
from tests.support.endpoint import Answer
from tests.support.project import SUITE, scenario

BOTH = ("--raw-out", "out", "--transcript-out", "out")


def measure(folder, *flags, **options):
    return folder.promptdiff("measure", "--scenario", SUITE, *flags, **options)


def compare(folder, *flags, **options):
    return folder.promptdiff("compare", "--scenario", SUITE, *flags, **options)


def written(folder):
    return sorted(os.listdir(folder.path / "out"))


def events(folder, name):
    return [json.loads(line) for line in folder.read(f"out/{name}.stream.jsonl").splitlines()]


def with_claude(folder, monkeypatch, respond, **keys):
    monkeypatch.setenv("PATH", install_claude(folder.path.parent / "bin", respond).path)
    folder.suite(runner="claude-p", runs=1, scenarios=[scenario("a")], **keys)


def test_each_run_has_a_file_of_its_own_with_the_providers_reply(folder):
    names = ("../Refund Now", "refund now")
    folder.suite(runs=2, scenarios=[scenario(name, kind="compare") for name in names])
    compare(folder, "--raw-out", "out")
    assert written(folder) == [
        f"{slug}_{arm}_{number}.json"
        for slug in ("refund-now-2", "refund-now")
        for arm in ("baseline", "proposed")
        for number in (1, 2)
    ]
    replies = [json.loads(folder.read(f"out/{name}")) for name in written(folder)]
    assert len({reply["id"] for reply in replies}) == 8
    assert replies[0]["usage"]["prompt_tokens"] == 10
    assert replies[0]["choices"][0]["message"]["content"] == "refund is right"


@pytest.mark.slow
def test_a_run_from_the_cache_writes_nothing(folder):
    folder.suite(runs=1, scenarios=[scenario("a", kind="compare")])
    compare(folder, "--cache")
    assert "came from the cache" in compare(folder, "--cache", "--raw-out", "out").text
    assert written(folder) == ["a_proposed_1.json"]


def test_every_extra_run_of_the_gate_has_its_own_file(folder):
    folder.write("prompts/new.md", "BREAK a")
    folder.suite(baselineSkills=[], proposedSkills=["new.md"], scenarios=[scenario("a")])
    compare(folder, "--gate", "--raw-out", "out", code=1)
    assert "a_proposed-paired_1.json" in written(folder)
    assert len(written(folder)) == folder.calls()


def test_several_requests_make_a_list_with_the_key_masked_in_each(folder, model, monkeypatch):
    key = 'quoted"key\\0123456789'
    monkeypatch.setenv("MY_LOGIN", key)
    answers = iter([Answer(tool_calls=[("find", {"with": key})]), Answer(f"Prêt, {key}")])
    model.script = lambda request: next(answers)
    looking = scenario("a", toolResults={"find": "found"})
    folder.suite(runs=1, apiKeyEnv="MY_LOGIN", scenarios=[looking])
    measure(folder, "--raw-out", "out")
    text = folder.read("out/a_measure_1.json")
    first, second = (reply["choices"][0]["message"] for reply in json.loads(text))
    assert json.loads(first["tool_calls"][0]["function"]["arguments"]) == {"with": "$MY_LOGIN"}
    assert second["content"] == "Prêt, $MY_LOGIN"
    assert "0123456789" not in text


def test_a_request_refused_for_its_prompt_is_recorded_with_the_reason(folder, model):
    error = {"code": "context_length_exceeded", "message": "Too long."}
    model.script = lambda request: Answer(status=400, body={"error": error})
    folder.suite(runs=1, scenarios=[scenario("a")])
    measure(folder, "--raw-out", "out")
    assert "Too long." in json.loads(folder.read("out/a_measure_1.json"))["rejected"]


def test_claude_codes_files_are_private_masked_and_replace_links(folder, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "token-0123456789")
    with_claude(folder, monkeypatch, {"output": "token-0123456789", "tools": [("Read", {})]})
    precious = folder.write("precious", "mine")
    (folder.path / "out").mkdir()
    names = ["a_measure_1.json", "a_measure_1.stream.jsonl"]
    for name in names:
        (folder.path / "out" / name).symlink_to(precious)
    measure(folder, *BOTH)
    stream = events(folder, "a_measure_1")
    assert [each["type"] for each in stream] == [
        "system",
        "assistant",
        "user",
        "assistant",
        "result",
    ]
    assert stream[-1] == json.loads(folder.read("out/a_measure_1.json"))
    assert stream[-1]["result"] == "$SERVICE_TOKEN"
    assert (written(folder), precious.read_text()) == (names, "mine")
    assert {(folder.path / "out" / name).lstat().st_mode & 0o777 for name in names} == {0o600}


def test_a_run_that_dies_keeps_its_transcript_and_no_older_result(folder, monkeypatch):
    def respond(run):
        import signal

        print('{"type": "system", "subtype": "init"}\nA wrapper says hello.', flush=True)
        signal.raise_signal(signal.SIGKILL)

    with_claude(folder, monkeypatch, respond)
    folder.write("out/a_measure_1.json", "{}")
    measure(folder, *BOTH, code=3)
    assert written(folder) == ["a_measure_1.stream.jsonl"]
    assert events(folder, "a_measure_1") == [{"type": "system", "subtype": "init"}]


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (("--transcript-out", "out", "--proposed-runner", "claude-p"), 2, "openai has no stream"),
        (("--raw-out", "prompts/triage.md"), 2, "cannot be written as a folder"),
        (("--raw-out", "taken", "--jobs", "1"), 3, "taken/a_baseline_1.json cannot be written"),
    ],
)
def test_files_that_cannot_be_written_cost_no_call(folder, flags, code, message):
    folder.suite(runs=1, scenarios=[scenario("a")])
    folder.write("taken/a_baseline_1.json/inside", "")
    assert message in compare(folder, *flags, code=code).text
    assert folder.calls() == 0


@pytest.mark.slow
def test_the_real_claude_codes_runs_are_recorded_and_capped(folder, home):
    scenarios = [scenario("whole"), scenario("cut", maxTurns=1)]
    folder.suite(runner="claude-p", runs=1, model=MODEL, tools="Bash", scenarios=scenarios)
    leak = Answer("Nearly right.", tool_calls=use("Bash", command=f"echo {API_KEY}").tool_calls)
    with MessagesApi(in_turn(leak, "All right.")) as api:
        printed = folder.run(
            *(sys.executable, "-m", "promptdiff", "measure", "--scenario", SUITE),
            *(*BOTH, "--max-turns", "4"),
            env=claude_environment(api, home) | {"PROMPTDIFF_HOME": os.environ["PROMPTDIFF_HOME"]},
        ).text
    assert "1/1 pass" in printed and "run 1 failed: it had not finished at maxTurns (1)" in printed
    for name, subtype in (("whole_measure_1", "success"), ("cut_measure_1", "error_max_turns")):
        result, stream = json.loads(folder.read(f"out/{name}.json")), events(folder, name)
        assert (result["subtype"], stream[-1]) == (subtype, result)
        assert result["usage"]["input_tokens"] and MODEL in result["modelUsage"]
        turns = [each["message"] for each in stream if each["type"] == "assistant"]
        assert turns and all(turn["usage"]["input_tokens"] == 10 for turn in turns)
    transcript = folder.read("out/whole_measure_1.stream.jsonl")
    assert API_KEY not in transcript and '"stdout":"$ANTHROPIC_API_KEY"' in transcript

import re
from pathlib import Path

from tests.support.claude_stand_in import install_claude
from tests.support.endpoint import Answer
from tests.support.project import PROMPT


def run(folder, *flags, **options):
    return folder.run("promptdiff", "run", "--agent", PROMPT, "--model", "m", *flags, **options)


def test_one_call_prints_its_output_cost_turns_time_and_models(folder, model):
    model.script = lambda request: Answer("Hi \x1b[2Jthere", usage=(1000, 1000), model="m-2026")
    folder.write(PROMPT, "For {{who}}: {{doc}}")
    folder.write("doc.txt", "{{who}} stays")
    folder.write("dot.png", b"\x89PNG")
    flags = [
        "--runner",
        "openai",
        "--base-url",
        model.url,
        "--prompt",
        "--not-a-flag",
        "--price",
        "1,2",
    ]
    printed = run(
        folder, *flags, "--var", "who=a=b", "--var", "doc=doc.txt", "--image", "dot.png"
    ).stdout
    (request,) = model.requests
    assert (request.system, request.user) == ("For a=b: {{who}} stays", "--not-a-flag")
    assert request.body["messages"][1]["content"][0]["image_url"]["url"].startswith(
        "data:image/png"
    )
    assert "\x1b" not in printed
    assert re.search(r"there\n\ncost: \$0.0030?\nturns: 1\ntime: .*\nmodels: m-2026\n$", printed)


def test_a_runner_error_exits_3_and_misuse_2(folder, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    model.script = lambda request: Answer("no such thing", status=400)
    assert "no such thing" in run(folder, "--runner", "openai", "--prompt", "x", code=3).stderr
    assert "--prompt or --prompt-file" in run(folder, code=2).stderr
    assert "IN,OUT" in run(folder, "--prompt", "x", "--price", "1", code=2).stderr


def test_artifact_mode_keeps_the_sandbox_unless_told_to_clean_it(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", install_claude(tmp_path / "bin").path)
    folder.write("seed/start.txt", "x")
    flags = ["--prompt", "x", "--mode", "artifact", "--seed", "seed", "--sandbox", "boxes"]
    assert "sandbox:" not in run(folder, *flags, "--clean-sandbox").stdout
    assert not list((folder.path / "boxes").iterdir())
    kept = run(folder, *flags).stdout.rpartition("sandbox: ")[2].strip()
    assert Path(kept, "start.txt").is_file()


def test_a_rejected_request_is_no_answer(folder, model):
    model.script = lambda request: Answer("prompt is too long", status=400)
    flags = ["--runner", "openai", "--model", "m", "--base-url", model.url, "--prompt", "a"]
    ran = folder.promptdiff("run", "--agent", PROMPT, *flags, code=3)
    assert "no answer: it did not fit the model's context" in ran.text

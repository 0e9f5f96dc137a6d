import pytest

from promptdiff.errors import Refusal
from promptdiff.locations import cache_folder
from tests.support.endpoint import Answer
from tests.support.evaluations import parts_of
from tests.support.measuring import measure, only_arm
from tests.support.project import SUITE, scenario

JUDGE = {"type": "judge", "rubric": "triage.md", "model": "judge", "runner": "openai"}
TEAM, IN_PATH, IN_QUERY, LOGIN, JUDGES = (f"{name}0123456789ab" for name in "tpqlj")


def judged(model, *headers):
    graders = [JUDGE | {"baseUrl": model.url, "headers": each} for each in headers]
    return [scenario("a", grader=graders)]


def stored():
    return [file.read_bytes() for file in cache_folder().glob("cache.sqlite*")]


def manifests(folder, **keys):
    folder.suite(**keys)
    _, _, bench, _, arm = parts_of(folder.path / SUITE)
    return arm.manifest(), bench.manifest()


@pytest.mark.slow
def test_an_edit_to_a_literal_header_is_evaluated_against_the_old_one(hooked, model, monkeypatch):
    def script(request):
        if request.headers["api-key"] != "new-key":
            return Answer(status=401)
        return "right" if request.headers["x-deployment"] == "big" else "wrong"

    model.script = script
    hooked.suite(headers={"x-deployment": "big", "api-key": "revoked-key"})
    hooked.save()
    monkeypatch.setenv("GATEWAY", "new-key")
    hooked.suite(headers={"X-Deployment": "tiny", "api-key": "${GATEWAY}"})
    printed = hooked.commit(code=1).text
    assert "regressed" in printed
    reports = [hooked.promptdiff("--staged", "--format", f, code=1).text for f in ("json", "html")]
    assert "revoked-key" not in repr([printed, reports, hooked.receipts(), stored()])
    assert {request.headers["x-deployment"] for request in model.requests} == {"big", "tiny"}


@pytest.mark.slow
def test_an_edit_to_the_text_beside_a_variable_is_evaluated(hooked, model, monkeypatch):
    monkeypatch.setenv("REGION", "-eu")
    model.script = lambda request: "right" if request.headers["x-deployment"] == "big-eu" else "no"
    hooked.suite(headers={"x-deployment": "big${REGION}"})
    hooked.save()
    hooked.suite(headers={"x-deployment": "tiny${REGION}"})
    assert "regressed" in hooked.commit(code=1).text


def test_only_a_headers_own_text_misses_the_cache(folder, monkeypatch):
    monkeypatch.setenv("TEAM", "a")
    steps = [
        ({}, 1),
        ({"t": "${TEAM}", "u": "Bearer ${TEAM}", "Authorization": "Own ${TEAM}"}, 0),
        ({"t": "x-${TEAM}"}, 1),
        ({"d": "big"}, 1),
        ({"D": "big"}, 0),
        ({"d": "s"}, 1),
    ]
    assert [(headers, measure(folder, headers=headers).calls) for headers, _ in steps] == steps


def test_a_digest_holds_only_a_hash_of_literal_headers(folder, model):
    def with_headers(headers):
        return manifests(folder, headers=headers, scenarios=judged(model, headers))

    assert with_headers({"x": "Bearer ${KEY}"}) == with_headers({})
    for literal, plain in zip(with_headers({"x": "sesame"}), with_headers({}), strict=True):
        assert literal != plain and b"sesame" not in literal


def test_each_judge_is_sent_its_own_literal_headers_and_cached_under_them(folder, model):
    def deployments(*headers, **keys):
        measure(folder, scenarios=judged(model, *headers), **keys)
        asked = [r.headers.get("d") for r in model.requests if r.body["model"] == "judge"]
        folder.calls()
        return asked

    assert deployments({"d": "one"}, {"d": "two"}) == ["one", "two"]
    assert deployments({"d": "one"}, {"d": "three"}) == ["three"]


@pytest.fixture
def with_secrets(model, monkeypatch):
    """A suite's keys, with a secret in each place where one can be."""
    url = model.url.replace("//", f"//me:{LOGIN}@").replace("/v1", f"/{IN_PATH}/v1?k={IN_QUERY}")
    for name, value in {"TEAM": TEAM, "ADDRESS": url, "JUDGES": JUDGES}.items():
        monkeypatch.setenv(name, value)
    return {"baseUrl": url, "headers": {"x-team": "t ${TEAM}"}}


def leaked(result):
    text = repr([result, stored()])
    return [secret for secret in (TEAM, IN_PATH, IN_QUERY, LOGIN, JUDGES) if secret in text]


def test_a_grader_that_prints_its_environment_leaks_nothing(folder, model, with_secrets):
    command = {"type": "command", "command": "env | grep -E '^(TEAM|ADDRESS|JUDGES)='; false"}
    judge = JUDGE | {"baseUrl": model.url, "apiKeyEnv": "JUDGES"}
    scenarios = [scenario("a", grader=[command, judge])]
    result = measure(folder, mode="text", scenarios=scenarios, **with_secrets)
    assert leaked(result) == []
    assert "TEAM=$TEAM" in only_arm(result).outputs[0].detail


@pytest.mark.slow
def test_a_blocked_commit_leaks_nothing_to_reports_receipts_or_the_cache(hooked, with_secrets):
    command = "env | grep -E '^(TEAM|ADDRESS)='; grep -q right \"$PROMPTDIFF_OUTPUT_FILE\""
    scenarios = [scenario("refund", grader={"type": "command", "command": command})]
    hooked.suite(mode="text", scenarios=scenarios, **with_secrets)
    hooked.save()
    hooked.edit("BREAK refund")
    printed = hooked.commit(code=1).text
    formats = ("json", "html", "markdown", "junit")
    reports = [hooked.promptdiff("--staged", "--format", each, code=1).text for each in formats]
    assert "regressed" in printed and "TEAM=$TEAM" in reports[0]
    assert hooked.receipts() and stored()
    assert leaked([printed, reports, hooked.receipts()]) == []


def test_a_build_that_prints_its_environment_leaks_nothing(folder, model, with_secrets):
    build = {"command": "env | grep -E '^(TEAM|ADDRESS|JUDGES)=' >&2; false", "inputs": ["*.md"]}
    scenarios = judged(model, {"x": "${JUDGES}"})
    with pytest.raises(Refusal, match=r"TEAM=\$TEAM") as refusal:
        measure(folder, agent=None, build=build, scenarios=scenarios, **with_secrets)
    assert leaked(refusal.value) == []


@pytest.mark.parametrize(
    "answer",
    [
        lambda echo: Answer(echo, [("f", {"echo": [echo]})]),
        lambda echo: Answer(echo, status=400),
        lambda echo: Answer(f"prompt is too long: {echo}", status=400),
    ],
    ids=["answer", "error", "rejection"],
)
def test_an_endpoint_that_echoes_its_request_leaks_nothing(folder, model, with_secrets, answer):
    model.script = lambda request: answer(f"{request.path} {TEAM} {LOGIN}")
    result = measure(folder, **with_secrets)
    assert leaked(result) == []
    assert "/[redacted]/v1/chat/completions?k=[redacted]" in repr(result)


def test_an_ordinary_header_and_a_short_key_stay_in_an_answer(folder, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    model.script = lambda request: "ollama is right for customer-support"
    (output,) = only_arm(measure(folder, headers={"x-title": "customer-support"})).outputs
    assert output.text == "ollama is right for customer-support"

import pytest

from promptdiff.runners.http.failures import EXCERPT_CHARACTERS
from tests.support.calls import failure_on
from tests.support.endpoint import Answer, Endpoint

NOON = "Wed, 21 Oct 2015 12:00:00 GMT"


@pytest.mark.parametrize(
    ("status", "said", "expected"),
    [
        (400, {"code": "unsupported_parameter"}, "fatal"),
        (401, {}, "fatal"),
        (403, {}, "fatal"),
        (404, {}, "fatal"),
        (408, {}, "transient"),
        (422, {}, "unexplained"),
        (429, {"code": "rate_limit_exceeded"}, "throttled"),
        (429, {"type": "insufficient_quota"}, "fatal"),
        (429, {"code": "project_spend_limit_exceeded"}, "fatal"),
        (429, {"message": "Request too large for m on tokens per min"}, "fatal"),
        (500, {"message": "image input is not supported"}, "fatal"),
        (500, {"code": {"not": "a string"}}, "transient"),
        (503, {}, "transient"),
        (200, {"code": 429}, "throttled"),
        (200, {"code": 502}, "transient"),
    ],
)
def test_an_error_is_classified_by_what_another_try_could_achieve(status, said, expected):
    answer = Answer(status=status, body={"error": {"message": "No", **said}})
    assert failure_on("openai", answer).failure == expected


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Out of order"}},
        [{"error": {"message": "Out of order"}}],
        {"error": "Out of order"},
        {"message": "Out of order"},
        {"detail": "Out of order"},
        "Out of\n order",
    ],
)
def test_the_message_has_the_place_the_status_and_the_servers_words(body):
    error = failure_on("openai", Answer(status=502, body=body))
    assert str(error).endswith("/v1/chat/completions answered 502: Out of order")


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, None),
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "7", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": "Wed, 21 Oct 2015 12:00:30 GMT", "Date": NOON}, 30),
        ({"Retry-After": NOON}, 0),
        ({"Retry-After": "-3"}, 0),
        ({"Retry-After": "inf"}, None),
        ({"Retry-After": "soon"}, None),
    ],
)
def test_retry_after_is_passed_on_in_seconds(headers, seconds):
    assert failure_on("openai", Answer(status=429, headers=headers)).retry_after_s == seconds


@pytest.mark.parametrize(("delay", "seconds"), [("34s", 34), ("0.5s", 0.5), ("soon", None)])
def test_geminis_delay_is_read_from_the_body(delay, seconds):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    error = {"code": 429, "message": "Quota", "details": [{"@type": "other"}, info]}
    assert (
        failure_on("openai", Answer(status=429, body=[{"error": error}])).retry_after_s == seconds
    )


@pytest.mark.parametrize(
    ("status", "code", "should_retry", "expected"),
    [
        (400, None, "true", "transient"),
        (429, None, "true", "throttled"),
        (503, None, "false", "permanent"),
        (429, None, "false", "permanent"),
        (401, None, "false", "fatal"),
        (400, "tool_use_failed", "true", "rejected"),
    ],
)
def test_the_servers_word_on_retrying_is_obeyed(status, code, should_retry, expected):
    body, headers = {"error": {"message": "No", "code": code}}, {"x-should-retry": should_retry}
    answer = Answer(status=status, body=body, headers=headers)
    assert failure_on("openai", answer).failure == expected


def test_a_missing_key_is_told_from_a_wrong_one():
    assert "No API key was sent" in str(failure_on("openai", Answer(status=401)))
    assert "Check the API key" in str(failure_on("openai", Answer(status=401), api_key="k"))


@pytest.mark.parametrize("padding", [0, EXCERPT_CHARACTERS - 12])
@pytest.mark.parametrize(
    "access", [{"api_key": "sk-0123456789abcdef"}, {"headers": {"k": "Key sk-0123456789abcdef"}}]
)
def test_an_echoed_key_is_not_shown_even_in_part(access, padding):
    answer = Answer("x" * padding + "sk-0123456789abcdef", status=401)
    message = str(failure_on("openai", answer, **access))
    assert "sk-0" not in message
    assert "[redacted]" in message


def test_a_servers_words_cannot_drive_or_flood_the_terminal():
    message = str(failure_on("openai", Answer(status=500, body=b"\x1b[2J\xff" + b"x" * 100_000)))
    assert message.isprintable()
    assert len(message) < 2 * EXCERPT_CHARACTERS


def test_a_redirect_is_reported_and_the_key_is_not_sent_on():
    with Endpoint() as other:
        answer = Answer(status=307, headers={"location": f"{other.url}/chat/completions"})
        error = failure_on("openai", answer, api_key="sk-key")
    assert (error.failure, other.requests) == ("fatal", [])
    assert other.url in str(error)

import pytest

from promptdiff.masking import in_environment, in_url, masked, of_endpoint


def test_variables_named_like_secrets_are_replaced_by_their_names():
    environment = {"MY_API_KEY": "0123456789abcdef\n", "MAX_TOKENS": "12", "HOME": "/a/long/path/x"}
    text = masked("0123456789abcdef 12 /a/long/path/x", in_environment(environment))
    assert text == "$MY_API_KEY 12 /a/long/path/x"


def test_a_token_in_a_variable_that_holds_an_endpoint_is_masked():
    url = "https://example.invalid/v1?key=0123456789abcdef"
    assert masked(url, in_environment({"OPENAI_BASE_URL": url})).endswith("?key=[redacted]")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("me:p%40ss@host/v1", "me:[redacted]@host/v1"),
        ("only-a-token@host/v1", "[redacted]@host/v1"),
        ("host/sk-0123456789abcdef/v1", "host/[redacted]/v1"),
        ("host/3f2b8c1e-77aa-4b1c-9d0e-5a6b7c8d9e0f/v1", "host/[redacted]/v1"),
        ("host/token/open-sesame-please/v1", "host/token/[redacted]/v1"),
        (
            "host/v1?api-version=2024-10-21&sig=a%2Bb=",
            "host/v1?api-version=2024-10-21&sig=[redacted]",
        ),
        ("host/v1?t=AbCdEfGhIjKlMn", "host/v1?t=[redacted]"),
        ("host/deployments/gpt-5.4-mini-2026-03-17/internationalised",) * 2,
    ],
)
def test_only_the_secret_parts_of_a_url_are_masked(written, shown):
    url = f"https://{written}"
    assert masked(url, in_url(url)) == f"https://{shown}"


def test_a_login_is_masked_as_it_is_written_decoded_and_sent():
    secrets = in_url("https://me:p%40ss@host")
    assert masked("p%40ss p@ss bWU6cEBzcw==", secrets).split() == ["[redacted]"] * 3


def test_an_endpoints_variables_and_literal_keys_are_secret_whatever_their_names():
    headers = {
        "x-team": "t-${TEAM}",
        "authorization": "Bearer open-sesame",
        "x-title": "my-product",
    }
    secrets = of_endpoint({"TEAM": "blue", "PASS": "blue-whale"}, None, "PASS", headers)
    text = masked("blue blue-whale Bearer open-sesame my-product", secrets)
    assert text == "$TEAM $PASS Bearer [redacted] my-product"

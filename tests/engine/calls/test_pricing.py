from datetime import UTC, datetime

import pytest

from promptdiff.cache import Cache
from promptdiff.contracts.reply import Usage
from promptdiff.engine.calls import routes
from promptdiff.engine.calls.pricing import known_tariff
from promptdiff.locations import cache_folder
from tests.support.endpoint import Answer
from tests.support.evaluations import evaluate
from tests.support.measuring import measure, only_arm
from tests.support.project import PROMPT, SUITE, scenario

NOON = datetime(2026, 12, 1, 12, tzinfo=UTC)
PROXY = "http://localhost:4000/v1"
COUNTS = {"prompt_tokens": 1000, "completion_tokens": 0}


def cost_of(folder, name, answer, **keys):
    folder.endpoint.script = lambda request: answer
    result = measure(folder, model=name, **keys)
    assert only_arm(result).cost_usd == pytest.approx(result.cost_usd)
    return pytest.approx(result.cost_usd)


@pytest.mark.parametrize(
    ("name", "usd"),
    [
        ("gpt-5.5", 0.005),
        ("openai/gpt-5.5", 0.005),
        ("anthropic/claude-haiku-4-5", 0.001),
        ("anthropic/claude-haiku-4.5", 0.001),
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", 0.0011),
    ],
)
def test_a_model_behind_a_proxy_has_its_providers_price(name, usd):
    assert known_tariff(name, PROXY, NOON)(Usage(1000)) == pytest.approx(usd)


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("deepseek-r1", "http://localhost:11434/v1"),
        ("deepseek-r1", "http://gpu.example.invalid:11434/v1"),
        ("deepseek-r1:8b", PROXY),
        ("ollama/deepseek-r1", PROXY),
        ("deepseek-ai/DeepSeek-R1", PROXY),
        ("openai/gpt-oss-20b", PROXY),
    ],
)
def test_a_model_on_ones_own_server_has_no_price(name, url):
    assert known_tariff(name, url, NOON) is None


@pytest.mark.parametrize("mark", [{"system_fingerprint": "fp_ollama"}, {"timings": {"n": 1}}])
def test_ollama_and_llama_cpp_cost_nothing_on_any_port_unless_the_suite_says(folder, mark):
    assert cost_of(folder, "deepseek-r1", Answer("right", extra=mark)) == 0
    listed = measure(
        folder, model="deepseek-r1", pricing={"deepseek-r1": {"input": 1, "output": 0}}
    )
    assert only_arm(listed).cost_usd == pytest.approx(10 / 1e6)


def test_much_longer_replies_behind_a_proxy_fail_the_gate(folder):
    result = evaluate(folder, "TOKENS 500", model="openai/gpt-5.5")
    assert result.verdict == "fail"
    assert result.metrics["cost_per_run"].after == pytest.approx((50 + 15_000) / 1e6)


def test_each_request_of_a_sample_is_priced_alone_also_from_the_cache(folder, model):
    def script(request):
        calls = [("now", {})] if len(model.requests) < 3 else []
        return Answer("right", calls, usage=(34_000, 0))

    model.script = script
    keys = {"model": "claude-haiku-5-5", "scenarios": [scenario("a", toolResults={"now": 1})]}
    for _ in range(2):
        assert only_arm(measure(folder, **keys)).cost_usd == pytest.approx(102_000 * 0.1 / 1e6)
    assert folder.calls() == 3


def test_a_cached_baseline_is_priced_at_the_same_moment_as_the_edit(folder, monkeypatch):
    class Clock:
        hour = 20

        @classmethod
        def now(cls, zone):
            return NOON.replace(hour=cls.hour)

    monkeypatch.setattr(routes, "datetime", Clock)
    night = evaluate(folder, model="deepseek-chat").metrics["cost_per_run"]
    Clock.hour = 12
    result = evaluate(folder, "Be quick.", model="deepseek-chat")
    day = result.metrics["cost_per_run"]
    assert (result.verdict, day.before) == ("pass", pytest.approx(day.after))
    assert day.before == pytest.approx(2 * night.before)


def test_the_priority_tier_has_its_own_price(folder):
    answer = Answer("right", usage=COUNTS, extra={"service_tier": "priority"})
    assert cost_of(folder, "gpt-5.5", answer) == 0.0125


def test_searches_and_one_hour_cache_writes_are_priced(folder):
    usage = {
        "input_tokens": 0,
        "output_tokens": 0,
        "cache_creation_input_tokens": 3000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000, "ephemeral_5m_input_tokens": 2000},
        "server_tool_use": {"web_search_requests": 2},
    }
    cost = cost_of(folder, "claude-haiku-4-5", Answer("right", usage=usage), runner="anthropic")
    assert cost == 0.002 + 0.0025 + 0.02


def test_every_known_model_can_price_every_kind_of_usage():
    from genai_prices.data import providers

    usage = Usage(900, 500, 300, 200, 100, 400, 50, 60, 1, 1, "priority", "fast")
    names = [f"{provider.id}/{model.id}" for provider in providers for model in provider.models]
    tariffs = list(filter(None, (known_tariff(name, None, NOON) for name in names)))
    assert len(tariffs) > 500
    assert all(tariff(usage) >= 0 for tariff in tariffs)


@pytest.mark.parametrize(
    "reported",
    [
        {"cost": 0.25, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.25}},
        {"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}},
        {"cost": {"total_cost": 0.25}},
        {"cost_in_usd_ticks": 2_500_000_000},
    ],
)
def test_a_cost_that_the_provider_reports_wins(folder, reported):
    assert cost_of(folder, "gpt-5.5", Answer("right", usage=COUNTS | reported)) == 0.25


def test_reported_costs_are_bounded_though_the_model_has_no_price(folder, model):
    model.script = lambda request: Answer("right", usage=COUNTS | {"cost": 0.25})
    result = measure(folder, runs=9, concurrency=1, maxTotalUsd=0.5)
    assert "Raise maxTotalUsd" in result.errors[0]
    assert folder.calls() == 2


@pytest.mark.slow
def test_measure_and_run_are_priced_bounded_and_in_todays_spend(folder, model):
    model.script = lambda request: Answer("right", usage=(20_000, 0))
    folder.suite(model="gpt-5.5")
    bounds = ["--jobs", "1", "--max-total-usd", "0.25"]
    assert "is spent" in folder.promptdiff("measure", "--scenario", SUITE, *bounds, code=3).text
    flags = ["--runner", "openai", "--model", "gpt-5.5", "--base-url", model.url]
    assert (
        "cost: $0.10" in folder.promptdiff("run", "--agent", PROMPT, "--prompt", "a", *flags).text
    )
    cache = Cache(cache_folder())
    assert (cache.stats().spent_today_usd, cache.stats().samples) == (pytest.approx(0.4), 0)
    cache.close()


def test_an_embedding_model_has_its_price_at_the_usual_endpoint():
    assert known_tariff("text-embedding-3-small", None, NOON)(Usage(10**6)) == pytest.approx(0.02)

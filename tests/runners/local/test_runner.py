import asyncio
import sys
import threading
import weakref
from types import SimpleNamespace

import ctranslate2
import pytest

from promptdiff.contracts.reply import Usage
from promptdiff.runners.local import generation
from promptdiff.runners.local.model import prepare
from promptdiff.runners.protocol import RunnerError
from tests.support.calls import ask, ask_together, call_of, failure, running
from tests.support.tiny_model import CONTEXT, write_tiny_model

SAMPLED = {"max_tokens": 12}
GREEDY = SAMPLED | {"temperature": 0}


@pytest.fixture
def make_model(tmp_path):
    def make(**settings):
        model = write_tiny_model(tmp_path / "tiny", **settings)
        prepare(model)
        return model

    return make


@pytest.fixture
def model(make_model):
    return make_model()


@pytest.fixture
def batches(monkeypatch):
    """Watches the real generator: each batch's size, and a hook that runs on its thread."""
    seen = SimpleNamespace(sizes=[], before=lambda: None)
    generate = ctranslate2.Generator.generate_batch

    def watched(generator, rows, **options):
        seen.sizes.append(len(rows))
        seen.before()
        return generate(generator, rows, **options)

    monkeypatch.setattr(ctranslate2.Generator, "generate_batch", watched)
    return seen


def outputs(model, *each_params):
    calls = [call_of("w001", model=model, params=params) for params in each_params]
    return [reply.output for reply in ask_together("local", calls)]


def test_a_capped_reply_names_the_cap_and_counts_every_turns_tokens(model):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "w001 w002"}]},
        {"role": "assistant", "content": "w003"},
        {"role": "user", "content": "w004"},
    ]
    reply = ask("local", model=model, system="w005", messages=messages, params=GREEDY)
    assert len(reply.output.split()) == 12
    assert (reply.usage, reply.truncated, reply.cost_usd) == (Usage(14, 12), "max_tokens (12)", 0)


def test_a_reply_that_ends_on_its_last_allowed_token_is_whole(make_model):
    reply = ask("local", model=make_model(ends_at_once=True), params={"max_tokens": 1})
    assert (reply.output, reply.truncated) == ("", None)


def test_a_folders_model_is_reported_without_its_path(model):
    assert ask("local", model=model, params=GREEDY).models == (prepare(model).name,)


def test_the_context_caps_a_reply_and_refuses_a_prompt_that_fills_it(model):
    reply = ask("local", "w001 " * (CONTEXT - 4), model=model)
    assert (reply.usage.output, reply.truncated) == (1, "the model's context (64 tokens)")
    error = failure("local", "w001 " * (CONTEXT - 3), model=model)
    assert error.failure == "rejected"
    assert "64 tokens" in str(error)


def test_repeats_are_batched_and_are_different_samples(model, batches):
    assert len(set(outputs(model, *[SAMPLED] * 10))) == 10
    assert batches.sizes == [8, 2]


def test_long_prompts_get_smaller_batches(make_model, batches):
    call = call_of("w001 " * 400, model=make_model(max_position_embeddings=512), params=SAMPLED)
    ask_together("local", [call] * 3)
    assert batches.sizes == [2, 1]


def test_an_answer_does_not_depend_on_the_calls_beside_it(model):
    calls = [call_of(p, model=model, params=GREEDY) for p in ("w001", "w007 w100 w200", "w050")]
    alone = [ask_together("local", [call])[0].output for call in calls]
    assert len(set(alone)) == 3
    assert [reply.output for reply in ask_together("local", calls * 2)] == alone * 2


def test_a_seed_repeats_its_sample_and_fixes_no_later_one(model):
    one, two = SAMPLED | {"seed": 1}, SAMPLED | {"seed": -2}
    first, again, other, unseeded = outputs(model, one, one, two, SAMPLED)
    assert first == again != other
    later = outputs(model, two, SAMPLED, one)
    assert (later[0], later[2]) == (other, first)
    assert later[1] != unseeded


@pytest.mark.parametrize("narrow", [{"top_p": 0.001}, {"temperature": 0.0001}])
def test_narrow_sampling_picks_the_likeliest_word(model, narrow):
    likeliest, *sampled = outputs(model, GREEDY, *[SAMPLED | narrow] * 3)
    assert {output.split()[0] for output in sampled} == {likeliest.split()[0]}


def test_a_stop_string_ends_the_reply_even_across_tokens(model):
    [whole] = outputs(model, GREEDY)
    stop = whole[11:17]
    for given in (stop, ["never", stop]):
        reply = ask("local", "w001", model=model, params=GREEDY | {"stop": given})
        assert (reply.output, reply.truncated) == (whole[: whole.index(stop)], None)
        assert reply.usage.output <= 4


def test_latency_leaves_out_the_queue_and_the_other_rows_tokens(model, monkeypatch):
    # A clock on which each token takes a millisecond.
    ticks = iter(range(10_000))
    monkeypatch.setattr(generation, "time", SimpleNamespace(perf_counter=lambda: next(ticks) / 1e3))
    replies = ask_together("local", [call_of(model=model, params=SAMPLED)] * 17)
    assert [reply.latency_ms for reply in replies] == pytest.approx([12] * 17, abs=1)


def test_a_call_that_runs_out_of_time_fails_alone(make_model, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr(generation, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))
    model = make_model()

    async def both():
        async with running("local") as runner:
            calls = [call_of(model=model, params=SAMPLED, timeout_ms=ms) for ms in (5000, 99_000)]
            return await asyncio.gather(*map(runner.call, calls), return_exceptions=True)

    hasty, patient = asyncio.run(both())
    assert isinstance(hasty, RunnerError)
    assert "timeoutMs (5000 ms)" in str(hasty)
    assert patient.usage.output == 12


def test_the_loop_stays_free_and_cancelled_calls_are_dropped(model, batches):
    entered, release = threading.Event(), threading.Event()
    batches.before = lambda: (entered.set(), release.wait(30))

    async def cancel_two_of_three():
        async with running("local") as runner:
            running_now, queued, kept = (
                asyncio.create_task(runner.call(call_of(prompt, model=model, params=GREEDY)))
                for prompt in ("w001", "w002", "w003")
            )
            await asyncio.to_thread(entered.wait, 30)
            assert running_now.cancel() and queued.cancel()
            release.set()
            return await kept

    assert asyncio.run(cancel_two_of_three()).usage.output == 12
    assert batches.sizes == [1, 1]


def test_the_models_own_thread_is_never_left_to_unload_it(model, monkeypatch):
    # That thread lets go of the callback only after it has answered, and cannot join itself.
    generate, callbacks, generators = ctranslate2.Generator.generate_batch, [], []

    def slow_to_let_go(generator, rows, **options):
        callbacks.append(options["callback"])
        generators.append(weakref.ref(generator))
        return generate(generator, rows, **options)

    monkeypatch.setattr(ctranslate2.Generator, "generate_batch", slow_to_let_go)
    ask("local", model=model, params=GREEDY | {"stop": "never"})
    assert [generator() for generator in generators] == [None]


@pytest.mark.parametrize(
    "params", [{"response_format": {}}, {"temperature": -1}, {"max_tokens": "9"}, {"stop": [""]}]
)
def test_a_parameter_that_cannot_be_honoured_is_named(model, params):
    error = failure("local", model=model, params=params)
    assert error.failure == "fatal"
    assert next(iter(params)) in str(error).partition("The local runner takes")[0]


def test_a_tool_turn_is_not_flattened_into_text(model):
    turn = {"role": "tool", "tool_call_id": "a", "content": "found"}
    assert "text turns only" in str(failure("local", model=model, messages=[turn]))


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{{ raise_exception('No system role') }}", "No system role"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_the_chat_template_is_sandboxed_and_its_objection_is_shown(make_model, template, reason):
    assert reason in str(failure("local", model=make_model(template=template)))


def test_the_runner_only_loads(tmp_path):
    error = failure("local", model=write_tiny_model(tmp_path))
    assert error.failure == "fatal"
    assert "not been converted" in str(error)


def test_a_damaged_conversion_names_the_folder_to_delete(model):
    (prepare(model) / "model.bin").write_bytes(b"")
    assert str(prepare(model)) in str(failure("local", model=model))


def test_without_the_extra_a_call_says_what_to_install(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    error = failure("local", model=model)
    assert error.failure == "fatal"
    assert "git-promptdiff[local]" in str(error)

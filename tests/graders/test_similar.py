import pytest

from tests.support.endpoint import Answer
from tests.support.judges import write_rows
from tests.support.llama import llama_server, write_gguf
from tests.support.measuring import measure, only_arm
from tests.support.project import obedient, scenario

VECTORS = {"a is right": [3, 4], "wrong": [0, 1], "Right": [1, 0], "Near": [4, 3], "Away": [-3, -4]}


def embedding(request):
    if not request.path.endswith("/embeddings"):
        return obedient(request)
    data = [{"embedding": VECTORS[request.body["input"]]}]
    return Answer(body={"data": data, "usage": {"prompt_tokens": 2}})


@pytest.fixture
def similar(model):
    model.script = embedding
    return {"type": "similar", "model": "embedder", "baseUrl": model.url, "reference": "Right"}


@pytest.mark.slow
def test_an_output_that_moves_away_blocks_a_commit(hooked, similar):
    hooked.suite(scenarios=[scenario("a", grader=similar)])
    hooked.save()
    hooked.edit("Be kind.")
    hooked.commit()
    hooked.edit("BREAK a")
    assert "similarity 0.60 → 0.00 fails" in hooked.commit(code=1).text


@pytest.mark.parametrize(
    ("keys", "passes", "score"),
    [
        ({}, 1, 0.6),
        ({"minScore": 0.8}, 0, 0.6),
        ({"reference": ["Right", "Near"], "minScore": 0.8}, 1, 0.96),
        ({"reference": "Away"}, 1, 0),
    ],
)
def test_the_score_is_the_cosine_to_the_nearest_reference(folder, similar, keys, passes, score):
    arm = only_arm(measure(folder, scenarios=[scenario("a", grader=similar | keys)]))
    assert (arm.passes, arm.scores["similarity"]) == (passes, pytest.approx(score))


def test_each_text_is_embedded_once(folder, model, similar):
    write_rows(folder, "rows.jsonl", [{"input": f"a {n}", "ideal": "Right"} for n in range(5)])
    rows = {"dataset": "rows.jsonl", "grader": similar | {"reference": "{{ideal}}"}}
    for runs in (2, 3):
        assert measure(folder, runs=runs, scenarios=[rows]).metrics["similarity"].after == 0.6
    texts = [each.body["input"] for each in model.requests if "input" in each.body]
    assert sorted(texts) == ["Right", "a is right"]


@pytest.mark.parametrize(
    "answer", [Answer(status=404), Answer(body={"data": [{"embedding": [0, 0]}]})]
)
def test_an_endpoint_that_cannot_embed_leaves_the_sample_unscored(folder, model, similar, answer):
    model.script = lambda request: answer if "input" in request.body else obedient(request)
    result = measure(folder, retries=0, scenarios=[scenario("a", grader=similar)])
    assert (result.verdict, result.scenarios[0].proposed.total_runs) == ("incomplete", 0)


@pytest.mark.slow
def test_a_real_server_passes_a_paraphrase_and_blocks_another_subject(
    hooked, tmp_path, monkeypatch
):
    outputs = {
        "SAME": "We have refunded the second charge to your card.",
        "REWORDED": "We refunded the duplicate charge to your card.",
        "OTHER": "def area(r): return 3.14 * r ** 2",
    }
    hooked.endpoint.script = lambda r: outputs.get(r.system.split()[-1], outputs["SAME"])
    monkeypatch.setenv("EMBEDDER_KEY", "the-right-key")
    flags = ("--embeddings", "--pooling", "mean")
    file = write_gguf(tmp_path / "model.gguf")
    with llama_server(file, *flags, key="the-right-key", context=512) as url:
        grader = {"type": "similar", "model": "smol", "baseUrl": url, "apiKeyEnv": "EMBEDDER_KEY"}
        grader |= {"reference": outputs["SAME"], "minScore": 0.9}
        gate = {"p95_latency_ms": False, "similarity": {"tolerance": 0.1}}
        hooked.suite(scenarios=[scenario("refund", grader=grader)], gate=gate)
        hooked.save()
        hooked.edit("REWORDED")
        hooked.commit()
        metric = hooked.receipts()[-1]["metrics"]["similarity"]
        assert 0.9 < metric["after"] < metric["before"] == pytest.approx(1)
        hooked.edit("OTHER")
        assert "expected a score of at least 0.9" in hooked.commit(code=1).text

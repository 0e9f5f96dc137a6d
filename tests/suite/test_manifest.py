import pytest

from tests.support.evaluations import parts_of
from tests.support.project import SCENARIOS, SUITE, scenario


def manifests(folder, **keys):
    folder.suite(**keys)
    _, _, bench, _, arm = parts_of(folder.path / SUITE)
    return {"arm": arm.manifest(), "bench": bench.manifest()}


@pytest.mark.parametrize(
    ("keys", "moved"),
    [
        ({"model": "other"}, "arm"),
        ({"requestParams": {"top_p": 0.5}}, "arm"),
        ({"render": {"vars": {"a": "b"}}}, "arm"),
        ({"tools": ""}, "arm"),
        ({"runs": 6}, "bench"),
        ({"gate": {"strict": True}}, "bench"),
        ({"sandbox": {"seed": "."}}, "bench"),
        ({"scenarios": [scenario(name, minPassRate=0.5) for name in SCENARIOS]}, "bench"),
        ({"scenarios": [scenario(name, kind="regression") for name in reversed(SCENARIOS)]}, None),
        ({"name": "x", "timeoutMs": 1, "retries": 0, "maxTotalUsd": 1, "apiKeyEnv": "K"}, None),
        ({"pricing": {}, "headers": {"a": "b"}, "delivery": "inline", "description": "x"}, None),
    ],
)
def test_each_key_belongs_to_the_arm_the_bench_or_neither(folder, keys, moved):
    before, after = manifests(folder), manifests(folder, **keys)
    assert [part for part in before if before[part] != after[part]] == ([moved] if moved else [])


def test_the_order_of_keys_counts_only_among_a_schemas_properties(folder):
    def arm(**params):
        return manifests(folder, requestParams=params)["arm"]

    assert arm(a=1, b=2) == arm(b=2.0, a=1)
    assert arm(properties={"a": 1, "b": 2}) != arm(properties={"b": 2, "a": 1})


def test_the_order_of_keys_counts_within_a_variable(folder):
    def arm(**variables):
        return manifests(folder, render={"vars": variables})["arm"]

    assert arm(a="1", b="2") == arm(b="2", a="1")
    assert arm(queues={"a": 1, "b": 2}) != arm(queues={"b": 2, "a": 1})

from tests.support.evaluations import parts_of
from tests.support.project import SCENARIOS, SUITE, scenario


def manifests(folder, **keys):
    folder.suite(**keys)
    _, _, bench, _, arm = parts_of(folder.path / SUITE)
    return {"arm": arm.manifest(), "bench": bench.manifest()}


def test_defaults_comments_and_the_order_of_scenarios_move_no_digest(folder):
    reordered = [scenario(name, kind="regression") for name in reversed(SCENARIOS)]
    spelt_out = manifests(folder, scenarios=reordered, delivery="inline", description="x")
    assert spelt_out == manifests(folder)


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

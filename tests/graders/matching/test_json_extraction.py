import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.graders.matching.json_extraction import values_in

strings = st.text('a"\\{}[]\n,:é', max_size=6)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | strings


def containers_of(values):
    return st.lists(values, max_size=3) | st.dictionaries(strings, values, max_size=3)


values = st.recursive(scalars, containers_of, max_leaves=6)
containers = containers_of(values)
prose = st.text("ab \n.:`'\\", max_size=10)


def last(text):
    return next(values_in(text), "nothing")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (' "only a string"\n', "only a string"),
        ("null", None),
        ('Here:\n```json\n{"a": 1}\n```\nDone.', {"a": 1}),
        ('{"a": 1} or rather {"a": 2}', {"a": 2}),
        ('{"a": 1} [see above] {oops}', {"a": 1}),
        ('So {"a": {"b": [1]}}.', {"a": {"b": [1]}}),
        ('So {"a": "} [2]"}', {"a": "} [2]"}),
        ('A 5" nail: {"a": "[2]"}', {"a": "[2]"}),
        (':-[ {"a": 1} :-}', {"a": 1}),
        ('{broken {"a": 1}}', {"a": 1}),
        ('{"a": "[2]",}', "nothing"),
        ('{a: "[2]"}', "nothing"),
        ('{"a": "see [2]", "b": "cut sho', "nothing"),
        ('{"a": 1} then {"b": "see [2] or', {"a": 1}),
        ('So {"[": 1} and [2].', [2]),
        ("[NaN]", "nothing"),
        ("{'a': 1}", "nothing"),
        ("", "nothing"),
    ],
)
def test_the_value_is_the_whole_text_or_the_last_balanced_one_that_parses(text, value):
    assert last(text) == value


@given(values)
def test_any_whole_value_is_itself(value):
    assert list(values_in(json.dumps(value))) == [value]


@pytest.mark.slow
@given(st.lists(st.tuples(containers, prose), min_size=1, max_size=3), st.sampled_from([None, 2]))
def test_values_in_prose_are_all_found_last_first(pairs, indent):
    text = "So " + "".join(json.dumps(value, indent=indent) + words for value, words in pairs)
    assert list(values_in(text)) == [value for value, _ in reversed(pairs)]


@given(st.text('a"\\{}[] :,1', max_size=12), containers)
def test_no_litter_before_a_final_value_hides_it(litter, value):
    assert last(f"So {litter}\n{json.dumps(value)}") == value

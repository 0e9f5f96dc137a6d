import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.errors import Refusal
from promptdiff.graders.matching.assertions import Assertion, read_assertion

ORDER = {
    "id": 1,
    "paid": True,
    "note": "a == b",
    "coupon": None,
    "tags": ["new", 1],
    "items": [{"sku": "a", "n": 2}, {"sku": "b"}],
    "none": [],
    "box": {"length": 9},
    "odd key.": {"größe-1": 3},
}
strings = st.text('a1 .[]*{}="\\\n\0é😀', max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | strings
steps = strings | st.integers(0, 2) | st.just(...)


def failure(source, value=ORDER, row=None):
    return read_assertion(source, row or {}).failure([value])


@pytest.mark.parametrize(
    "source",
    [
        "id == 1.0",
        "  id   >=   1 ",
        "id <= 1",
        "id > -1e3",
        "id < 2",
        "paid == true",
        "paid != 1",
        "note != 1",
        "coupon == null",
        'note == "a == b"',
        'note contains " == "',
        "note.length == 6",
        "tags.length == 2",
        "box.length == 9",
        'tags contains "new"',
        "tags contains 1",
        'items[1].sku == "b"',
        'items[*].sku == "b"',
        'items[*].sku != "a"',
        "items[*].n > 1",
        '["odd key."].größe-1 == 3',
    ],
)
def test_it_holds(source):
    assert failure(source) is None


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("id == true", "1"),
        ("paid == 1", "true"),
        ('id == "1"', "1"),
        ("id != 1", "1"),
        ("id > 1", "1"),
        ("id < 1", "1"),
        ("paid > 0", "true"),
        ("note > 0", '"a == b"'),
        ("id contains 1", "1"),
        ("note contains 1", '"a == b"'),
        ("tags contains true", '["new", 1]'),
        ('tags contains "ne"', '["new", 1]'),
        ('box contains "length"', '{"length": 9}'),
        ('items[*].sku == "c"', '"a", "b"'),
        ("box.width != 1", "no box.width (keys: length)"),
        ("box.width == null", "no box.width (keys: length)"),
        ("tags[2] != 1", 'no tags[2] in ["new", 1]'),
        ("none[*] != 1", "no none[*] in []"),
        ("id.length == 1", "no id.length in 1"),
        ('note[0] == "a"', 'no note[0] in "a == b"'),
    ],
)
def test_it_fails_and_says_what_was_found(source, found):
    assert failure(source) == f"expected {source}, found {found}"


@pytest.mark.parametrize("source", ["[0][1] == 2", "[*][*] == 2", "length == 1"])
def test_a_path_may_start_at_an_array(source):
    assert failure(source, [[1, 2]]) is None


@pytest.mark.parametrize(
    "source",
    [
        *("", "a", "a ==", "== 1", "a==1", "a ==1", "a = 1", "a === 1", "a b == 1"),
        *("a. == 1", ".a == 1", "a..b == 1", "a[ == 1", "a[-1] == 1", "a[b] == 1", "a[0]b == 1"),
        *("a == billing", "a == 'x'", "a == “x”", "a == [1]", "a == {}", "a == NaN", "a == 1 2"),
        *('a > "1"', "a < true", "a >= null"),
    ],
)
def test_bad_grammar_is_refused(source):
    with pytest.raises(Refusal, match="cannot read the assertion"):
        read_assertion(source, {})


@given(st.lists(steps, min_size=1, max_size=4), scalars)
def test_any_path_and_literal_can_be_written_and_reach_their_value(path, literal):
    spelt = "".join("[*]" if step is ... else f"[{json.dumps(step)}]" for step in path)
    value = literal
    for step in reversed(path):
        value = {step: value} if isinstance(step, str) else [value] * 3
    equal = f"{spelt} == {json.dumps(literal)}"

    assert read_assertion(equal, {}) == Assertion(tuple(path), "==", literal)
    assert failure(equal, value) is None
    assert failure(f"{spelt} != {json.dumps(literal)}", value)


@given(st.text('a.[]*"0 \\', max_size=6), st.sampled_from(["==", ">", "contains"]), scalars)
def test_any_text_is_refused_or_reads_the_same_as_it_prints(path, operator, literal):
    try:
        assertion = read_assertion(f"{path} {operator} {json.dumps(literal)}", {})
    except Refusal as refusal:
        assert str(refusal).isprintable()
    else:
        assert len(str(assertion)) > 80 or read_assertion(str(assertion), {}) == assertion


@given(strings | st.sampled_from(['x" != "y', "a.b", "[*]", "{{c}}", "\\", "1"]))
def test_a_cell_stays_text_in_a_string_and_one_key_in_a_path(cell):
    assertion = read_assertion('a.{{c}} == "<{{ C }}>"', {"c": cell})
    assert assertion[:3] == (("a", cell), "==", f"<{cell}>")


@pytest.mark.parametrize(
    ("cell", "literal"),
    [("42", 42), ("TRUE", True), ("null", None), ("007", "007"), ("[1]", "[1]"), ('"A"', '"A"')],
)
def test_an_unquoted_cell_is_a_number_or_constant_if_it_reads_as_one(cell, literal):
    assert repr(read_assertion("a == {{c}}", {"c": cell}).literal) == repr(literal)


def test_a_cell_that_is_no_number_is_refused_in_an_ordering():
    with pytest.raises(Refusal, match='"1 or 2" is not one'):
        read_assertion("a > {{c}}", {"c": "1 or 2"})

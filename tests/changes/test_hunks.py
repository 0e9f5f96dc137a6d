import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.changes.hunks import file_hunks, text_hunks, undone
from promptdiff.files.sentences import pieces

PROSE = partial(pieces, prose=True)
PARTS = [
    "Be brief.",
    "Be very brief.",
    "No jokes!",
    "- item",
    "```",
    "Q: a",
    "{",
    '"',
    "'",
    "\\n",
    "\\",
    " ",
    "\n",
    "\n\n",
]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=12).map("".join)


@given(TEXTS, TEXTS, st.booleans())
def test_undoing_every_hunk_gives_the_old_text(old, new, prose):
    hunks = file_hunks(old, new, prose=prose)
    assert undone(old, new, hunks) == old
    assert undone(old, new, []) == new


@pytest.mark.parametrize(
    ("old", "new", "each_undone"),
    [
        ("One a. Two b.\n", "One c. Two d.\n", ["One a. Two d.\n", "One c. Two b.\n"]),
        ("A.\n", "A. B. C.\n", ["A. C.\n", "A. B.\n"]),
        ("A. B.\n", "B.\n", ["A. B.\n"]),
        ("- a\n- b\n- c\n", "- a\n", ["- a\n- b\n", "- a\n- c\n"]),
        (
            "Be very kind.\n",
            "No. Be so very kind.\n",
            ["Be so very kind.\n", "No. Be very kind.\n"],
        ),
    ],
)
def test_a_hunk_is_a_sentence_that_can_be_undone_alone(old, new, each_undone):
    assert [undone(old, new, [hunk]) for hunk in text_hunks(old, new, PROSE)] == each_undone


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("edit", "each_undone"),
    [
        ({"text": "Be calm. Say yes.\n- a\n- b"}, ["Be kind. Say yes.", "Be calm. Say no."]),
        ({"text": "Be kind. Say no. C. D.\n- a\n- b"}, ["Say no. D.\n", "Say no. C.\n"]),
        ({"text": "Be kind. Say no."}, ["no.\n- a", "no.\n- b"]),
        ({"text": "Be calm. Say no.\n- a\n- b", "top_p": 1}, ["Be kind.", "Be calm."]),
    ],
)
def test_a_string_in_data_is_cut_by_sentence_and_still_parses(edit, each_undone, indent):
    keys = {"text": "Be kind. Say no.\n- a\n- b", "top_p": 0.5}
    old, new = (json.dumps(each, indent=indent) for each in (keys, keys | edit))
    hunks = file_hunks(old, new, prose=False)
    for hunk, words in zip(hunks, each_undone, strict=True):
        assert words in json.loads(undone(old, new, [hunk]))["text"]


@pytest.mark.parametrize("line", ['P = "{}"', 'P = """{}', "p: `{}`,", r'P = "Say \"hi\". {}"'])
def test_a_string_in_code_is_cut_by_sentence(line):
    old, new = line.format("One a. Two b."), line.format("One c. Two d.")
    assert [undone(old, new, [hunk]) for hunk in file_hunks(old, new, prose=False)] == [
        line.format("One a. Two d."),
        line.format("One c. Two b."),
    ]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [('p = "One a."', 'p = "One a. Two."', " Two."), ('model: "a"', 'model: "b"', 'model: "b"')],
)
def test_a_lone_change_is_its_sentence_or_a_value_with_its_key(old, new, shown):
    assert [new[slice(*hunk.new)] for hunk in file_hunks(old, new, prose=False)] == [shown]

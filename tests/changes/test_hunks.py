from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.changes.hunks import text_hunks, undone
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
    " ",
    "\n",
    "\n\n",
]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=12).map("".join)


@given(TEXTS, TEXTS, st.booleans())
def test_undoing_every_hunk_gives_the_old_text(old, new, prose):
    hunks = text_hunks(old, new, partial(pieces, prose=prose))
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

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.report.text import columns


@pytest.mark.parametrize(("text", "width"), [("abc", 3), ("日本", 4), ("e\u0301", 1)])
def test_width_is_counted_in_columns(text, width):
    assert columns.columns(text) == width


@given(st.text("ab 日\u0301"), st.integers(2, 12))
def test_folding_keeps_every_character_within_the_width(line, width):
    pieces = list(columns.fold_at_spaces(line, width))
    assert "".join(pieces) == line
    assert max(map(columns.columns, pieces)) <= width


def test_clipping_keeps_both_ends():
    assert columns.clip("prompts/support/triage.md", 15) == "prompts…iage.md"


def test_wrapping_never_splits_a_command():
    lines = columns.wrap("Now run `git promptdiff --staged --retest` again", 20, "  ")
    assert lines == ["  Now run", "  `git promptdiff --staged --retest`", "  again"]

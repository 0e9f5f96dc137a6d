import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.report.html import word_diff as module
from promptdiff.report.html.word_diff import prompt_diff, word_diff

MARKS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}", "folded": "<{}>"}
TEXTS = st.lists(st.sampled_from(["a", "bc", " ", ".", "\n", "\r\n", "日", "\u0301"])).map("".join)


def marked(spans):
    return "".join(MARKS[kind].format(text) for kind, text in spans)


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("Be kind.", "Be brief.", "Be [-kind-]{+brief+}."),
        ("Be very kind now", "Be rather terse now", "Be [-very kind-]{+rather terse+} now"),
        ("Be kind.\n", "Be kind. Be brief.\n", "Be kind.{+ Be brief.+}\n"),
        ("a\nc\n", "a\nb\nc\n", "a\n{+b\n+}c\n"),
        ("a\nb\n", "a\n\nb\n", "a\n{+↵\n+}b\n"),
        ("丁寧に答える", "簡潔に答える", "[-丁寧-]{+簡潔+}に答える"),
        ("a b", "a\u00a0b\u200b", r"a[- -]{+\xa0+}b{+\u200b+}"),
        ("a\r\nb\r\n", "a\r\nc\r\n", "a\n[-b-]{+c+}\n"),
        ("", "new", "{+new+}"),
    ],
)
def test_a_prompts_edit_is_marked_word_by_word(before, after, shown):
    assert marked(prompt_diff(before, after)) == shown


@given(TEXTS, TEXTS)
def test_both_texts_can_be_read_from_the_diff(before, after):
    spans = word_diff(before, after)
    assert "".join(text for kind, text in spans if kind != "added") == before
    assert "".join(text for kind, text in spans if kind != "removed") == after


def test_scattered_edits_in_a_long_paragraph_stay_small():
    words = random.Random(0).choices([f"word{number}" for number in range(150)], k=600)
    edited = ["new" if index % 20 == 0 else word for index, word in enumerate(words)]
    spans = word_diff(" ".join(words), " ".join(edited))
    assert [text for kind, text in spans if kind == "added"] == ["new"] * 30


def test_lines_far_from_a_change_are_folded():
    before = "".join(f"{letter} .\n" for letter in "abcdefghijklmnopq")
    assert marked(prompt_diff(before, before.replace("i .", "i !"))) == (
        "<a .\nb .\nc .\nd .\ne .\n>f .\ng .\nh .\ni [-.-]{+!+}\nj .\nk .\nl .\n"
        "<m .\nn .\no .\np .\nq .\n>"
    )


def test_a_stretch_too_long_to_match_is_replaced_whole(monkeypatch):
    before, after = "keep a and b keep", "keep c and d keep"
    assert marked(word_diff(before, after)) == "keep [-a-]{+c+} and [-b-]{+d+} keep"
    monkeypatch.setattr(module, "MOST_TOKENS", 2)
    assert marked(word_diff(before, after)) == "keep [-a and b-]{+c and d+} keep"

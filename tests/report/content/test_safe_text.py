import pytest

from promptdiff.report.content.safe_text import one_line, printable, shorten


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J", r"\x1b[2J"),
        ("a\rb\x00\x7f\x9b", r"a\rb\x00\x7f\x9b"),
        ("\u202e\u2067\u200f\u061c", r"\u202e\u2067\u200f\u061c"),
        ("\udce9\uffff", r"\udce9\uffff"),
        ("a\n\tb", "a\n\tb"),
        ("café 日本語 שלום 👩\u200d💻", "café 日本語 שלום 👩\u200d💻"),
    ],
)
def test_controls_are_spelled_out_and_writing_is_left_alone(text, shown):
    assert printable(text) == shown


def test_a_label_cannot_start_a_line():
    assert one_line("a\nPASS\tb") == r"a\nPASS\tb"


def test_shortening_says_how_much_is_gone():
    assert shorten("abcdef", 6) == "abcdef"
    assert shorten("abcdef", 2) == "ab… [4 more characters]"

from promptdiff.report.markdown.line_diff import line_diff


def test_only_the_lines_near_an_edit_are_shown():
    before = "".join(f"Rule {number}.\n" for number in range(1, 31))
    assert list(line_diff(before, before.replace("Rule 20.", "Be kind."))) == [
        "@@ line 18 @@",
        "  Rule 18.",
        "  Rule 19.",
        "- Rule 20.",
        "+ Be kind.",
        "  Rule 21.",
        "  Rule 22.",
    ]


def test_an_edit_late_in_a_long_line_is_not_cut_off():
    _, old, new = line_diff("word " * 500 + "Never refund.", "word " * 500 + "Always refund.")
    assert old.endswith("Never refund.") and new.endswith("Always refund.")


def test_a_new_prompt_is_all_added_and_line_endings_are_no_edit():
    assert list(line_diff("", "a\nb\n")) == ["@@ line 1 @@", "+ a", "+ b"]
    assert list(line_diff("a\r\nb\r\n", "a\nb\n")) == []

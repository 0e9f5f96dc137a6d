import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.contracts.checks import TextCheck
from promptdiff.errors import Refusal
from promptdiff.graders.protocol import GraderError
from promptdiff.graders.registry import grader_for


def test_each_unmet_demand_is_one_failure(grade):
    check = TextCheck(("a", "b"), ("c", "d"), ("^a", "z$"), equals="x")
    assert grade(check, "a c").failures == (
        'expected to contain "b"',
        'expected not to contain "c"',
        'expected "x", found "a c"',
        "expected to match /z$/",
    )


def test_equals_ignores_surrounding_space_only(grade):
    assert grade(TextCheck(equals="a b"), " a b\n").passed
    assert not grade(TextCheck(equals="a b"), "a  b").passed
    assert not grade(TextCheck(equals=""), "a").passed


@pytest.mark.parametrize(
    "fields", [{"contains": ("straße",)}, {"equals": "straße"}, {"regex": ("^straße$",)}]
)
def test_case_counts_unless_ignored(grade, fields):
    assert not grade(TextCheck(**fields), "STRASSE").passed
    assert grade(TextCheck(**fields, ignore_case=True), "STRASSE").passed


def test_ignore_case_widens_what_is_forbidden(grade):
    assert not grade(TextCheck(not_contains=("sorry",), ignore_case=True), "Sorry").passed


@pytest.mark.parametrize(
    ("source", "found", "missed"),
    [
        (r"(?<word>\w+) \k<word>", "go go", "go by"),
        (r"(?<=a+)b", "aab", "cb"),
        (r"^\p{Lu}\P{Lu}$", "Éa", "éa"),
        (r"^\p{Script=Greek}+$", "λξ", "lx"),
        (r"^\u{1F600}$", "😀", "u"),
        (r"^\uD83D\uDE00$", "😀", "u"),
        (r"^\u00e9\x41\cJ\0$", "éA\n\0", "éA"),
        (r"a[^]b", "a\nb", "ab"),
        (r"a[]|b", "b", "a]"),
        (r"^[\w-.]+$", "a-b.c", "a b"),
        (r"^[\d-x]$", "-", "a"),
        (r"^[[(]$", "[", "]"),
        (r'{"a":\s*1}', '{"a": 1}', '"a": 1'),
        (r"^x{e}$", "x{e}", "y"),
        (r"^a{,2}$", "a{,2}", "aa"),
        (r"^a{2,3}$", "aaa", "a"),
        (r"https:\/\/\e\-", "https://e-", "https:"),
        (r"^\w\d$", "é٣", "é"),
        (r"^yes$", "yes\n", "no\nyes"),
        (r"a.b", "a b", "a\nb"),
    ],
)
def test_javascript_regexes_load_and_match(grade, source, found, missed):
    assert grade(TextCheck(regex=(source,)), found).passed
    assert not grade(TextCheck(regex=(source,)), missed).passed


@pytest.mark.parametrize(
    "source",
    ["(", "[a", "*", "a\\", r"\u{110000}", "((a{999}){999}){999}", "(" * 5000 + ")" * 5000],
)
def test_a_bad_regex_is_refused_before_any_call(source):
    with pytest.raises(Refusal, match="is not valid"):
        grader_for(TextCheck(regex=(source,)))


@given(st.lists(st.sampled_from([*"ab1()[]{}^$|*+?.\\-,<>=!:kpuxcP", "{{a}}", "(?"]), max_size=8))
def test_any_regex_is_refused_or_runs(grade, pieces):
    check = TextCheck(regex=("".join(pieces),), row={"a": "b"})
    try:
        grader_for(check)
    except Refusal as refusal:
        assert "regex" in str(refusal)
    else:
        assert len(grade(check, "ab1").failures) <= 1


def test_a_catastrophic_regex_leaves_the_sample_unscored_and_says_why(grade, short_limit):
    with pytest.raises(GraderError, match=r"the regex /\^\(a\|aa\)\+\$/ did not finish .* Rewrite"):
        grade(TextCheck(regex=("^(a|aa)+$",)), "a" * 100 + "!")


@pytest.mark.parametrize("output", ["<think>no {x}</think>\nyes", "no {x}</think>yes"])
def test_the_answer_is_graded_and_not_the_reasoning(grade, output):
    assert grade(TextCheck(not_contains=("no",), equals="yes"), output).passed


def test_reasoning_that_never_ends_satisfies_not_even_a_prohibition(grade):
    assert "never ends" in grade(TextCheck(not_contains=("x",)), "<think>hm").failures[0]


def test_think_tags_in_the_middle_of_an_answer_are_text(grade):
    assert grade(TextCheck(contains=("Write <think>",)), "Write <think>…</think> first").passed


def test_a_failure_is_one_short_line_with_no_control_characters(grade):
    (failure,) = grade(TextCheck(equals="a"), "\x1b[2J\n\x9b\u202e\ud800" + "x" * 999).failures
    assert failure.isprintable() and len(failure) < 200


@given(st.text(".*+?()[]{}|^$\\1a #\n\0é😀"))
def test_a_cell_in_a_regex_matches_only_itself(grade, cell):
    check = TextCheck(regex=("^<{{Want}}>$",), row={"want": cell})
    assert grade(check, f"<{cell}>").passed
    assert not grade(check, f"<{cell}a>").passed


@pytest.mark.parametrize(
    ("source", "cell", "found", "missed"),
    [
        ("^{{a}}$", ".*", ".*", "anything"),
        ("^{{a}}+$", "ab", "abab", "abb"),
        ("^[{{a}}]$", "^a-c", "-", "b"),
        (r"^(x)\1{{a}}$", "0", "xx0", "x"),
        ("^[a-{{a}}]$", "z", "z", "m"),
        ("^a[{{a}}]?$", "", "a", "a]"),
        ("^[^{{a}}]$", "", "a", ""),
    ],
)
def test_a_cell_cannot_change_a_regexs_shape(grade, source, cell, found, missed):
    check = TextCheck(regex=(source,), row={"a": cell})
    assert grade(check, found).passed
    assert not grade(check, missed).passed


def test_a_cell_is_not_scanned_again(grade):
    check = TextCheck(contains=("{{a}}",), row={"a": "{{b}}", "b": "x"})
    assert grade(check, "{{b}}").passed
    assert not grade(check, "x").passed


def test_a_blank_cell_forbids_nothing(grade):
    assert grade(TextCheck(not_contains=("{{a}}",), row={"a": ""}), "text").passed


def test_without_a_row_braces_are_text(grade):
    assert not grade(TextCheck(not_contains=("{{name}}",)), "Dear {{name}}").passed


@pytest.mark.parametrize("field", ["contains", "regex"])
def test_an_unknown_column_is_refused_with_the_known_ones(field):
    with pytest.raises(Refusal, match=r"names no column .* has queue"):
        grader_for(TextCheck(**{field: ("{{quue}}",)}, row={"queue": "a"}))


@pytest.mark.parametrize(
    "reasoning",
    [
        "<reasoning>yes</reasoning>",
        "<reasoning>y</reasoning>\n<reasoning>yes</reasoning>",
        "yes</reasoning>",
        " <thinking>yes</thinking>\n",
        "<thought>yes</thought>",
        "[THINK]yes[/THINK]",
        "<|channel|>analysis<|message|>yes<|end|><|start|>assistant<|channel|>final<|message|>",
    ],
)
def test_a_wrong_answer_does_not_pass_on_its_reasoning(grade, reasoning):
    assert not grade(TextCheck(contains=("yes",)), f"{reasoning}no").passed
    assert grade(TextCheck(equals="no"), f"{reasoning}no").passed


def test_a_check_that_names_the_tag_sees_the_reasoning(grade):
    output = "<reasoning>hm</reasoning>no"
    assert grade(TextCheck(regex=(r"hm<\/reasoning>",)), output).passed
    assert not grade(TextCheck(not_contains=("<reasoning>",)), output).passed


def test_other_checks_beside_one_that_names_the_tag_see_only_the_answer(grade):
    check = TextCheck(contains=("<reasoning>", "yes"))
    assert grade(check, "<reasoning>yes</reasoning>no").failures == ('expected to contain "yes"',)

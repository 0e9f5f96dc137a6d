import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff.errors import Refusal
from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.filling import fill
from promptdiff.suite.templates.template import Template, Variables

names = st.from_regex(r"[a-z][a-z0-9_]{0,6}_", fullmatch=True)
braces = st.text(alphabet='{}\\$ ":a1\n', max_size=30)
prose = st.text(alphabet=st.characters(exclude_characters="{}\r", codec="utf-8"), max_size=10)
SPELLINGS = {"default": "{{ NAME }}", "format": "{NAME}", "jinja": "{{ NAME }}"}


def filled(text, syntax="default", strict=True, **variables):
    return fill(
        Template(text, "p.md", None, "p.md"),
        Render(syntax=syntax),
        Variables(variables),
        strict=strict,
    )


@given(braces)
def test_without_bindings_braces_reach_the_model_byte_for_byte(text):
    assert filled(text, strict=False) == text


@given(st.sampled_from(list(SPELLINGS)), st.dictionaries(names, braces, min_size=1), prose)
def test_each_placeholder_becomes_its_value_and_is_not_scanned_again(syntax, values, between):
    text = between.join(SPELLINGS[syntax].replace("NAME", name) for name in values)
    assert filled(text, syntax, **values) == between.join(values.values())


def test_json_and_latex_survive_rendering():
    text = r'{"a": {"b": 1}} \frac{{x+1}}{2} {{ who }}'
    assert filled(text, who="you") == text.replace("{{ who }}", "you")


@pytest.mark.parametrize(
    ("text", "syntax", "message"),
    [
        ("{% if a %}x{% endif %}", "default", "render.syntax"),
        ("{{#if a}}x{{/if}}", "default", "render.syntax"),
        ("{{ nobody }}", "jinja", "nobody"),
        ("{{ a.__class__.__mro__ }}", "jinja", "unsafe"),
        ("{% if %}", "jinja", "not valid Jinja"),
        ("{nobody}", "format", "nobody"),
        ("{a.__class__}", "format", "not a placeholder"),
        ('{"key": 1}', "format", "Double the braces"),
    ],
)
def test_what_cannot_be_rendered_faithfully_is_refused(text, syntax, message):
    with pytest.raises(Refusal, match=f"p.md.*{message}"):
        filled(text, syntax, a="x")

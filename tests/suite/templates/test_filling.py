import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiff import limits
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


@pytest.mark.slow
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


DOUBLED = "{% set s = namespace(v=a) %}{% for _ in range(60) %}{% set s.v = TWICE %}{% endfor %}"


@pytest.mark.parametrize(
    "text",
    [
        "{% for i in range(100000) %}{% for j in range(100000) %}{% endfor %}{% endfor %}",
        "{% set big %}{% for i in range(100000) %}" + "x" * 1000 + "{% endfor %}{% endset %}",
        "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(40) }}",
        *(
            DOUBLED.replace("TWICE", twice)
            for twice in ("s.v ~ s.v", "s.v + s.v", "[s.v, s.v]", "dict(a=s.v, b=s.v)")
        ),
        DOUBLED.replace("v=a", "v=3").replace("TWICE", "s.v * s.v"),
        "{{ 'x' * 10 ** 12 }}",
        "{{ 10 ** 12 * [1] }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'x' | center(999999999999) }}",
        "{{ [a] | map('center', width=999999999999) | list }}",
        "{{ a.ljust(999999999999) }}",
        "{{ 'x\ny' | indent(999999999999) }}",
        "{{ [1] | slice(999999999999) | list }}",
        "{{ [1] | batch(999999999999, 0) | list }}",
        "{{ [1] | tojson(999999999999) }}",
        "{{ '%999999999999d' % 1 }}",
        "{{ '%*d' | format(999999999999, 1) }}",
        "{{ '{:{}}'.format(1, 999999999999) }}",
        "{{ (a * 999999).replace(a, a * 999999) }}",
        "{{ range(99999) | join(a * 999999) }}",
        "{{ (a * 999999).join(a * 999999) }}",
    ],
)
def test_jinja_that_would_not_end_or_not_fit_is_refused(text, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_STEPS", 200_000 if "100000" in text else 10_000)
    with pytest.raises(Refusal, match=r"p.md expands past the limit of [\d,]+ (characters|steps)"):
        filled(text, "jinja", a="x")


def test_jinja_that_is_slow_in_few_steps_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_SECONDS", 0)
    with pytest.raises(Refusal, match="limit of 0 seconds"):
        filled("{% for _ in range(999) if 'y' in a %}{% endfor %}", "jinja", a="x" * 9999)


def test_a_macro_that_calls_itself_for_ever_is_refused():
    with pytest.raises(Refusal, match="without end"):
        filled("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "jinja")


@pytest.mark.parametrize(
    "text", ["{a:999999999999}", "{n:.999999999f}", "{a:{n}}", "{a:9999999}" * 9]
)
def test_a_huge_format_width_is_refused(text):
    with pytest.raises(Refusal, match=r"p.md expands past the limit"):
        filled(text, "format", a="x", n=10**12)


def test_the_limits_change_nothing_that_jinja_renders():
    text = """{% macro row(a, b=(1, 2)) %}{{ caller() if caller }}{{ a }}{{ b }}{% endmacro %}
    {% for key, item in d | dictsort if item %}{{ loop.length }}{{ key ~ item }}{% endfor %}
    {% for item in tree recursive %}{{ loop(item) if item is iterable else item }}{% endfor %}
    {% set a, b = 2 ** 3, 7 % 4 %}{% call row(a) %}{{ "=" * b }}{% endcall %}
    {% filter upper | indent(2) %}x\ny{% endfilter %}{% set t | trim %} t {% endset %}{{ t }}
    {{ d.values() | map("string") | join(", ") }} {{ "-".join(d) }} {{ d | tojson(indent=2) }}
    {{ "%05.1f" % 2.5 }} {{ "{:>4}".format(b) }} {{ missing | default("none") }}
    {{ 2.55 | round(1) }} {{ '{"id": 1234567890, "n": %d}' % 1 }} {{ '{{a: 999999999}}'.format() }}
    {% autoescape true %}<b>{{ "<" ~ t }}</b>{% endautoescape %} {{ "a b" | replace(" ", "_") }}"""
    values = {"d": {"p": 1, "q": 0}, "tree": [1, [2, [3]]]}
    assert filled(text, "jinja", **values) == jinja2.Template(text).render(values)

import pytest

from promptdiff.suite.format.keys import Render
from promptdiff.suite.templates.coverage import Side, Unreached, unreached_edits
from promptdiff.suite.templates.template import Template, Variables
from tests.support.evaluations import parts_of
from tests.support.project import PROMPT, SUITE

JINJA = Render(syntax="jinja", trim_blocks=True, lstrip_blocks=True)
TEXT = """\
{% import "macros.j2" as m %}
Route each ticket.
{% if vip %}
  Answer at once.
  {# gold only #}
  Offer a call. {{ m.sign() }}
  {% include "vip.j2" %}
{% elif tier == "new" -%}

  Say welcome.
{% else %}
  Be brief.
{% endif %}
{% for rule in rules %}
  Obey {{ rule }}.
{% endfor %}
{{ "Use French." if french else "Use English." }}
{{ tier or "No tier." }}
"""
INCLUDES = {
    "vip.j2": "Thank them.\nWaive fees.",
    "macros.j2": "{% macro sign() %}\nThe team\n{% endmacro %}\n"
    "{% macro other() %}For another prompt{% endmacro %}",
}
USUAL = {"vip": False, "tier": "old", "rules": [], "french": False}


def side(text, includes=INCLUDES, scenarios=(USUAL,), render=JINJA):
    parts = {name: Template(part, name, None, name) for name, part in includes.items()}
    template = Template(text, "p.j2", None, "p.j2", includes=parts)
    return Side(template, render, [Variables(each) for each in scenarios])


def after_edit(old, new, scenarios=(USUAL,), text=TEXT, includes=INCLUDES):
    assert old in text + "".join(includes.values())
    edited = {name: part.replace(old, new) for name, part in includes.items()}
    before = side(text, includes, scenarios)
    return unreached_edits(before, side(text.replace(old, new), edited, scenarios))


@pytest.mark.parametrize(
    ("old", "new", "found", "reaching"),
    [
        ("at once", "later", ("p.j2", (4,), False), {"vip": True}),
        ("a call.", "a call.\nAnd a gift.", ("p.j2", (7,), False), {"vip": True}),
        ("  Answer at once.\n", "", ("p.j2", (4,), True), {"vip": True}),
        ("welcome", "hello", ("p.j2", (10,), False), {"tier": "new"}),
        ("{{ rule }}", "{{ rule | upper }}", ("p.j2", (15,), False), {"rules": ["a"]}),
        ("French", "German", ("p.j2", (17,), False), {"french": True}),
        ("No tier", "None", ("p.j2", (18,), False), {"tier": ""}),
        ("Waive", "Double", ("vip.j2", (2,), False), {"vip": True}),
        ("The team", "A robot", ("macros.j2", (2,), False), {"vip": True}),
    ],
)
def test_an_edit_is_named_until_a_scenario_reaches_it(old, new, found, reaching):
    assert after_edit(old, new) == [found]
    assert after_edit(old, new, [USUAL, USUAL | reaching]) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Be brief.", "Be brief.\nAnswer at once."),
        ("Route each ticket.\n", ""),
        ("gold only", "gold\nand silver"),
        ("Answer at once.", "Answer {# why? #}\n\n\t at   once."),
        ("{{ rule }}", "{{-rule-}}"),
        ('"Use French."', "'Use French.'"),
        ("if vip", "if not vip"),
        ("For another prompt", "Nothing here calls it"),
    ],
)
def test_a_harmless_edit_gives_nothing(old, new):
    assert after_edit(old, new) == []


def test_an_unreached_edit_is_found_beside_a_reached_one():
    edited = TEXT.replace("Route", "Sort").replace("at once", "later").replace("brief", "kind")
    assert unreached_edits(side(TEXT), side(edited)) == [Unreached("p.j2", (4,), False)]


def test_renaming_an_include_edits_only_the_line_that_names_it():
    part = "{% if vip %}Hurry.{% endif %}"
    old, new = (side(f'{{% include "{name}" %}}', {name: part}) for name in ("a.j2", "b.j2"))
    assert unreached_edits(old, new) == []


def test_a_replaced_block_cannot_be_reached_unless_super_asks_for_it():
    base = {"base.j2": "{% block a %}Usual.{% endblock %}"}
    child = '{% extends "base.j2" %}{% block a %}BODY{% endblock %}'
    for body, found in [("", 0), ("Own.", 0), ("{% if vip %}{{ super() }}{% endif %}", 1)]:
        text = child.replace("BODY", body)
        assert len(after_edit("Usual", "Other", text=text, includes=base)) == found


def test_what_follows_a_continue_is_not_reached():
    text = "{% for n in [1] %}{% if n %}{% continue %}{% endif %}\nZero.{% endfor %}"
    assert after_edit("Zero", "None", text=text) == [("p.j2", (2,), False)]


def test_a_branch_that_is_switched_off_may_be_removed_but_not_added_to():
    branch = "{% if false %}Old rule.{% endif %}"
    assert after_edit(branch, "", text=f"Route.{branch}") == []
    assert after_edit("Old", "New", text=f"Route.{branch}") == [("p.j2", (1,), False)]


def test_a_prompt_that_turns_into_jinja_has_its_new_branch_named():
    old = side("Be kind.", {}, render=Render())
    new = side("Be kind.\n{% if vip %}Hurry.{% endif %}", {})
    assert unreached_edits(old, new) == [("p.j2", (2,), False)]


def test_a_new_templates_lines_are_counted_from_the_top_of_its_file(folder):
    folder.write(PROMPT, "---\nname: a\n---\n\nHello.\n{% if vip %}\nHurry.\n{% endif %}\n\n")
    folder.suite(render={"syntax": "jinja"})
    template = parts_of(folder.path / SUITE)[-1].agent
    (found,) = unreached_edits(None, Side(template, JINJA, [Variables(USUAL)]))
    assert found.lines == (7,)

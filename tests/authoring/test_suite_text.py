import pytest

from promptdiff.authoring.suite_text import as_yaml, with_scenarios
from promptdiff.errors import Refusal
from promptdiff.files.documents import parse_document, settled

PATH = "a.promptdiff.yaml"
NEW = "# new\n- name: b\n"
ADDED = "  # new\n  - name: b\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("model: m", f"model: m\nscenarios:\n{ADDED}"),
        ("scenarios:\n  # None yet\n", f"scenarios:\n  # None yet\n{ADDED}"),
        ("scenarios: []  # none\nruns: 2\n", f"scenarios:  # none\n{ADDED}runs: 2\n"),
        (
            "scenarios:\n  - name: a  # kept\n\n# of runs\nruns: 2\n",
            f"scenarios:\n  - name: a  # kept\n{ADDED}\n# of runs\nruns: 2\n",
        ),
        (
            "\ufeffscenarios:\r\n- name: é\r\n",
            "\ufeffscenarios:\r\n- name: é\r\n# new\r\n- name: b\r\n",
        ),
    ],
)
def test_scenarios_are_added_and_the_rest_is_kept(before, after):
    assert with_scenarios(before.encode(), PATH, NEW).decode() == after


@pytest.mark.parametrize("text", ["scenarios: [{name: a}]\n", "scenarios:\n  name: a\n", "- a\n"])
def test_a_shape_that_cannot_be_added_to_is_refused(text):
    with pytest.raises(Refusal, match="a - for each item"):
        with_scenarios(text.encode(), PATH, NEW)


def test_written_text_reads_back_as_the_same_text():
    texts = ["1e5", "007", "Null", "no", "", " a", "a #1", "a\n", "a\n\n", " a\n b ", "a\u2028b"]
    value = {"texts": texts, "each": [{"text": text} for text in texts], "small": 1e-05}
    assert settled(parse_document(as_yaml(value), PATH)) == value


JSON_ITEM = '\t\t{\n\t\t\t"//": "new",\n\t\t\t"name": "b"\n\t\t}'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('"runs": 1.50', f'"runs": 1.50,\n\t"scenarios": [\n{JSON_ITEM}\n\t]'),
        ('"scenarios": null', f'"scenarios": [\n{JSON_ITEM}\n\t]'),
        (
            '"x-a": {"scenarios": []}, "scenarios": [{"name": "]"}\n\t], "runs": 2',
            f'"x-a": {{"scenarios": []}}, "scenarios": [{{"name": "]"}},\n{JSON_ITEM}\n\t], '
            '"runs": 2',
        ),
    ],
)
def test_a_json_suite_keeps_its_layout_and_gets_the_comment_as_a_key(before, after):
    before, after = (f"{{\n\t{keys}\n}}\n".replace("\n", "\r\n") for keys in (before, after))
    assert with_scenarios(before.encode(), "a.promptdiff.json", NEW).decode() == after


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("json", "{}"),
        ("toml", '# Mine.\n[gate]\n[[scenarios]]\nname = "a"'),
        ("toml", "scenarios = []  # none yet\n[gate]"),
    ],
)
def test_any_text_is_added_to_json_and_toml_unchanged(suffix, text):
    odd = {"name": "007", "prompt": '- é "\\\n# \x7f😀\n- x', "grader": [{"a b": [1, True]}]}
    added = with_scenarios(text.encode(), path := f"a.promptdiff.{suffix}", as_yaml([odd]) + NEW)
    *_, first, second = parse_document(added.decode(), path)["scenarios"]
    assert (first, second["name"]) == (odd, "b") and b"new" in added

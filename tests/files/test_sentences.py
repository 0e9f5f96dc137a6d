import pytest

from promptdiff.files.sentences import instructions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Be brief. Never guess!", ["Be brief.", "Never guess!"]),
        (
            "Use a unit, e.g. Kelvin. Round to 2.5 m.",
            ["Use a unit, e.g. Kelvin.", "Round to 2.5 m."],
        ),
        ('Say "Sorry. Try again." Then stop.', ['Say "Sorry. Try again."', "Then stop."]),
        ("Answer in the language\nof the question.", ["Answer in the language\nof the question."]),
        ("The shop is on\nAlder Street", ["The shop is on\nAlder Street"]),
        ("Fern (est. 1999). (Be kind.) Go.", ["Fern (est. 1999).", "(Be kind.)", "Go."]),
        ("No :( faces. Be kind (always).", ["No :( faces.", "Be kind (always)."]),
        ("refund: money\nlogin: access", ["refund: money", "login: access"]),
        ("Be brief\nNever guess", ["Be brief", "Never guess"]),
        ("# Rules\n<rules>\nBe kind.\n</rules>\n---\nExamples:", ["Be kind."]),
        (
            "1. One. Two.\n   More.\n2. Three\n   - Four",
            ["1. One. Two.\n   More.", "2. Three", "- Four"],
        ),
        ("Like so.\n```\nA. B.\n\nC.\n```\nStop.", ["Like so.", "```\nA. B.\n\nC.\n```", "Stop."]),
        ("<example>\nHi. Ho.\n</example>", ["<example>\nHi. Ho.\n</example>"]),
        ("Q: Hi?\nA: Ho. Ha.\nQ: So?\nA: No.", ["Q: Hi?\nA: Ho. Ha.", "Q: So?\nA: No."]),
        ('Do it.\nOrder 1.\n{\n "n": 1\n}\nEnd.', ["Do it.", 'Order 1.\n{\n "n": 1\n}', "End."]),
        ("| a | b |\n|---|---|\n| 1 | 2 |", ["| 1 | 2 |"]),
        ("简短回答。不要猜。", ["简短回答。", "不要猜。"]),
        (" \n", []),
    ],
)
def test_a_prompt_is_cut_into_sentences_items_and_examples(text, expected):
    assert [text[start:end] for start, end in instructions(text)] == expected

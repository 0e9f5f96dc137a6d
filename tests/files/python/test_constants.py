import contextlib
import random
import re
import sys
import types
from textwrap import indent

import pytest

from promptdiff.errors import Refusal
from promptdiff.files.selectors import select

RULES = 'RULES = ["Be kind."]\n'
JOINED = '\nP = "".join(RULES)'


def selected(source, selector="P"):
    return select(source.encode(), "p.py", selector)


@pytest.mark.parametrize(
    "change",
    [
        'def add(r): RULES.append(r)\nadd("x")',
        'ALL = RULES\nALL.append("x")',
        'BOX = {"a": (RULES,)}\nBOX["a"][0].clear()',
        'add = RULES.append\nadd("x")',
        '_ = RULES.append("x")',
        "from other import extend\nextend(RULES)",
        'def add(rules=RULES): rules += ["x"]\nadd()',
        'def run(f): f()\n@run\ndef add(): RULES.append("x")',
        'class C:\n    RULES.append("x")',
        'class C:\n    R = RULES\n    def __init__(self): self.R.append("x")\nC()',
        'add = lambda: RULES.append("x")\nRULES = ["y"]\nadd()',
        'def swap():\n    global RULES\n    RULES = ["x"]\nswap()',
        'print(RULES := ["x"])',
        'globals()["RULES"] = ["x"]',
        'import sys\nsys.modules[__name__].RULES = ["x"]',
        'import p\np.RULES = ["x"]',
        "exec(\"RULES = ['x']\")",
        "from other import *",
        'match ["x"]:\n    case RULES: pass',
        'def len(rules): rules.append("x")\nlen(RULES)',
        'ALL = RULES\nif not ALL: ALL = []\nALL.append("x")',
    ],
)
def test_a_list_that_code_may_have_changed_is_refused(change):
    with pytest.raises(Refusal, match=r"p.py, line \d+: P is computed.*`build`"):
        selected(RULES + change + JOINED)


@pytest.mark.parametrize(
    ("source", "selector"),
    [
        ('P = "a"\ndef P(): pass', "P"),
        ('def dedent(text): return "b"\nP = dedent("a")', "P"),
        ('import textwrap\ntextwrap.dedent = str.upper\nP = textwrap.dedent("a")', "P"),
        ('class C:\n    P = "a"\nD = C\nD.P = "b"', "C.P"),
        ('class C:\n    P = "a"\nsetattr(C, "P", "b")', "C.P"),
        ('from other import translated\n@translated\nclass C:\n    P = "a"', "C.P"),
        ('P = {"en": "a"}\ndef set_up(): P["en"] = "b"', "P.en"),
        ('P = "a"\nif __name__ == "__main__":\n    P = "b"', "P"),
    ],
)
def test_a_name_that_code_may_have_rebound_is_refused(source, selector):
    with pytest.raises(Refusal, match="computed"):
        selected(source, selector)


APPLICATION = """
import json, logging
from dataclasses import dataclass
from enum import Enum
from textwrap import dedent

import openai
from agents import Agent, tool

log = logging.getLogger(__name__)
RULES = ["Be kind.", "Be brief."]
BULLETS = "\\n".join(f"- {rule}" for rule in RULES)
SYSTEM = dedent('''
    Route each ticket.
''').strip() + " " + " ".join(RULES)
PROMPTS = {"en": SYSTEM, "examples": []}
TOOLS = [{"name": "find", "parameters": {"required": ("id",)}}]
log.info("%d rules: %s", len(RULES), json.dumps(TOOLS))

@dataclass
class Settings:
    greeting: str = "Hello"
    def shout(self): return self.greeting.upper()

class Tone(str, Enum):
    WARM = "Be warm."

@tool
def calculate(expression, tone: Tone):
    return PROMPTS.get("en").format(result=eval(expression))

def ask(text, system=SYSTEM):
    RULES = []
    RULES.append(text)
    return openai.chat(system=system, tools=TOOLS, **locals())

agent = Agent(SYSTEM, tools=[calculate], settings=Settings())
if __name__ == "__main__":
    ask("hi")
"""


@pytest.mark.parametrize(
    ("selector", "value"),
    [
        ("SYSTEM", "Route each ticket. Be kind. Be brief."),
        ("PROMPTS.en", "Route each ticket. Be kind. Be brief."),
        ("RULES", ["Be kind.", "Be brief."]),
        ("TOOLS", [{"name": "find", "parameters": {"required": ["id"]}}]),
        ("Settings.greeting", "Hello"),
        ("Tone.WARM", "Be warm."),
    ],
)
def test_constants_beside_an_applications_code_are_read(selector, value):
    assert selected(APPLICATION, selector) == value


def test_adding_to_a_list_is_seen_under_its_other_name_and_adding_to_a_tuple_is_not():
    assert selected(f'{RULES}ALL = RULES\nALL += ["x"]{JOINED}') == "Be kind.x"
    assert selected(f'RULES = ("a",)\nALL = RULES\nALL += ("x",){JOINED}') == "a"


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        'P = f"{P}{P}"',
        "P += P",
        "P = [P, P]",
        "P = P.join([P, P])",
        "P = P.join(P)",
        "P = {1: P, 2: P}",
    ],
)
def test_a_value_that_doubles_on_each_line_is_refused(line):
    with pytest.raises(Refusal, match=r"p.py expand past the limit of [\d,]+ (characters|steps)"):
        selected('P = "abc"\n' + f"{line}\n" * 40)


def test_a_prompt_built_from_thousands_of_lines_is_read():
    line = "x" * 100
    assert selected('P = ""\n' + f'P += "{line}"\n' * 3000) == line * 3000


# S stands for a name that holds text, L for a list, D for a dict of lists, F for a function.
CONSTANT = [
    *("S = T", "S = S + T", 'S = f"{S} {S}"', "S += T", 'S = " ".join(L)', "S = dedent(S).strip()"),
    *("L = [T, S]", "L = L", "L = L = [T]", "L = L + L", "L += [S]", "D = D", 'D = {"k": L}'),
    "class C:\n    s = S\n    l = L",
    "class C:\n    S = T\n    s = S\n    l = [S]\n    def __init__(self): self.l.append(T)",
]
OTHER = [
    *("L.append(T)", "L[0] = T", "L.reverse()", 'D["k"].append(T)', 'D["k"] = L', "D.update(k=L)"),
    *('L = D["k"]', 'L = D.get("k")', "L = list(L)", "L = L[:]", "L = L or L", "L *= 2"),
    *(
        "L, L = L, L",
        "D = dict(D)",
        "D = {**D}",
        "D = D.copy()",
        'D |= {"k": [T]}',
        "D = dict(k=L)",
    ),
    *("F()", "F = F", "F = lambda: L.append(T)", "F = L.reverse", "call(F)", "S = S.upper()"),
    *("grow(L)", 'grow(D["k"])', "grow(*D.values())", "grow(items=L)", "other.grow(C.l)"),
    *("len(L)", "print(L, D, S)", "str(S := T)", 'f"{L}" == S', "[grow(x) for x in D.values()]"),
    *("for x in [L]: x.append(T)", "for S in L[:2]: pass", "for _, x in D.items(): x += [T]"),
    *("C.s = S", "C.l += [T]", "C()", "L = C.l", 'setattr(C, "s", T)', "class E(C): pass"),
    *("import other", "from other import TEXT as S", "from other import shout as dedent"),
    *("from other import *", 'globals()["S"] = T', "match L:\n    case [S, *_]: pass"),
]
BLOCKS = [
    *("def F():", "def F():", "def F():\n    global S, L", "def F(L=L):", "@call\ndef F():"),
    *("if len(S) % 2:", "for _ in range(2):", "class E:", "with other.quietly:"),
]
START = """from textwrap import dedent
from other import call, grow
import other
s0 = s1 = "s"
l0 = ["a"]
l1 = ["b"]
d0 = {"k": ["c"]}
d1 = {"k": l1}
def f0(): pass
def f1(): pass
class C:
    s = "c"
    l = ["d"]
"""
LIBRARY = """import contextlib
__all__ = ["s0", "l0"]
TEXT, s0, l0, shout, quietly = "theirs", "starred", ["starred"], str.upper, contextlib.nullcontext()
def grow(items): items.append("grown")
def call(function): return function() or function
"""


def generated(rng):
    def statement(depth):
        if depth < 2 and rng.random() < 0.2:
            body = "\n".join(statement(depth + 1) for _ in range(rng.randint(1, 2)))
            return rng.choice(BLOCKS) + "\n" + indent(body, "    ")
        return rng.choice(rng.choice([CONSTANT, OTHER]))

    def name(found):
        letter = found[0]
        return (
            repr(f" t{rng.randrange(99)}")
            if letter == "T"
            else f"{letter.lower()}{rng.randrange(2)}"
        )

    lines = "\n".join(statement(0) for _ in range(rng.randint(1, 9)))
    return START + re.sub(r"\b[SLDFT]\b", name, lines)


@pytest.mark.slow
def test_the_selector_gives_the_value_that_python_gives_or_refuses(monkeypatch):
    rng, outcomes = random.Random(13), []
    for _ in range(400):
        source, names, library = generated(rng), {}, types.ModuleType("other")
        exec(LIBRARY, vars(library))
        monkeypatch.setitem(sys.modules, "other", library)
        try:
            exec(source, names)
        except Exception:
            continue
        values = {name: names[name] for name in ("s0", "l0", "d0", "d1")}
        for selector, value in (values | {"C.s": names["C"].s, "C.l": names["C"].l}).items():
            outcomes.append("refused")
            with contextlib.suppress(Refusal):
                assert selected(source, selector) == value, f"{selector} in\n{source}"
                outcomes[-1] = "read"
    assert outcomes.count("read") > len(outcomes) / 2 > 800
    assert outcomes.count("refused") > len(outcomes) / 10

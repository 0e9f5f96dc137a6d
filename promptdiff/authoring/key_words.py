"""Which checks to try for a brief draft. A small model asks a fair question, then garbles its key
word or picks one that says nothing. The names and numbers of the rule are tried in its place."""

import re
from typing import Any

_MOST_NAMES = 2
_WORD = re.compile(r"[$€£#]?[^\W_]+(?:[-_:.,/@][^\W_]+)*%?")
_SENTENCE_START = re.compile(r"(\A|[.!?:\n])[\W\d]*\Z")
# A name in such a rule may be just what a reply must not have.
_FORBIDS = re.compile(r"\b(never|not|no|cannot|avoid|without|secret|confidential)\b|n\Wt\b", re.I)


def names_in(rule: str, others: str) -> list[str]:
    """The names, numbers and codes that only this rule gives, the longest first."""
    if _FORBIDS.search(rule):
        return []
    rule = re.sub(r"\A\d+[.)]\s", "", rule)
    names = [
        word[0]
        for word in _WORD.finditer(rule)
        if re.search(r"[\d@]", word[0])
        or (word[0][0].isupper() and not _SENTENCE_START.search(rule, 0, word.start()))
    ]
    # A lone character is in many replies by chance.
    own = [name for name in dict.fromkeys(names) if name[1:] and not _has(others, name)]
    return sorted(own, key=len, reverse=True)[:_MOST_NAMES]


def checks_to_try(scenario: dict[str, Any], rule: str, others: str) -> list[dict[str, Any]]:
    """`others` is the rest of the prompt, which the drafting model has not seen."""
    grader = scenario["grader"]
    if isinstance(grader, list) or grader.keys() != {"type", "contains", "ignoreCase"}:
        return [scenario]
    others += f"\n{scenario['prompt']}"
    names = names_in(rule, others)

    def says_little(phrase: str) -> bool:
        is_cut = any(phrase.casefold() in n.casefold() and not _has(n, phrase) for n in names)
        return is_cut or _has(others, phrase)

    # A name keeps its case, or "Rose" would be found in "prose".
    graders = [{"type": "text", "contains": [n]} for n in names if [n] != grader["contains"]]
    drafted = [] if all(map(says_little, grader["contains"])) else [scenario]
    return [*drafted, *(scenario | {"grader": each} for each in graders)]


def _has(text: str, phrase: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, re.IGNORECASE))

"""Assertions that a model grades, as `judge` and `similar` graders."""

import json

from promptdiff.authoring.importing.draft import Draft, Keys, NotCarried
from promptdiff.authoring.importing.promptfoo import files, providers
from promptdiff.authoring.importing.promptfoo.assertion import Assertion
from promptdiff.authoring.importing.promptfoo.nunjucks import MadeByCode, rendered
from promptdiff.authoring.importing.promptfoo.services import provider_for
from promptdiff.authoring.importing.reading import as_list
from promptdiff.authoring.importing.wording import OUR_JUDGE
from promptdiff.contracts.request import as_text
from promptdiff.graders.matching.cells import PLACEHOLDER

_RUBRICS = ("llm-rubric", "model-graded-closedqa", "g-eval")
_FACTS = ("factuality", "model-graded-factuality")
_SIMILAR = ("similar", "similar:cosine")
# These grade what the prompt retrieved, so the judge reads it where the model did.
OF_THE_CONTEXT = {
    "context-recall": "the context in the user's message supports each statement of this: {}",
    "context-relevance": "the context in the user's message bears on the question that it asks",
}
MODEL_GRADED = (
    *_RUBRICS,
    *_FACTS,
    *_SIMILAR,
    *OF_THE_CONTEXT,
    *("context-faithfulness", "answer-relevance", "select-best"),
)
_USUAL_JUDGE = {"runner": "openai", "model": "gpt-5"}
_USUAL_EMBEDDINGS = {"model": "text-embedding-3-large"}
_USUAL_THRESHOLDS = {"g-eval": 0.7, "similar": 0.75}
_SCALE = 10


def model_grader(
    draft: Draft, assertion: Assertion, case: Keys, variables: Keys, folder: str, place: str
) -> Keys:
    if assertion.negated:
        raise NotCarried(f"{assertion.title}: a model's grade cannot be negated")
    named = assertion.keys.get("provider") or case["options"].get("provider")
    if assertion.kind in _SIMILAR:
        return _similar(draft, assertion, named, folder, place)
    for key in ("contextTransform", *["factuality"] * (assertion.kind in _FACTS)):
        if key in assertion.keys or key in case["options"]:
            raise NotCarried(
                f"{assertion.kind} with `{key}`. Give a `judge` a `rubric` of your own"
            )
    own_prompt = assertion.keys.get("rubricPrompt") or case["options"].get("rubricPrompt")
    if own_prompt and assertion.kind != "llm-rubric":
        raise NotCarried(f"{assertion.kind} with `rubricPrompt`. Give a `judge` a `rubric`")
    if own_prompt:
        draft.changed(place, "The text of `rubricPrompt` is now the judge's `criteria`")
        assertion = assertion._replace(value=_filled(own_prompt, assertion, variables, folder))
    if assertion.kind == "answer-relevance":
        draft.changed(place, "`answer-relevance` is now judged, and not measured by embeddings")
        assertion = assertion._replace(value="It answers what the user asked, and keeps to that")
    grader = {"type": "judge", **_standard(assertion, variables)}
    if any(map(PLACEHOLDER.search, grader.values())):
        raise NotCarried("its text has double braces, which a judge would take for a placeholder")
    rating: Keys = {}
    if assertion.kind == "select-best":
        draft.changed(place, "`select-best` now compares a prompt's old version with its new one")
        grader["type"] = "pairwise"
    elif threshold := assertion.threshold or _USUAL_THRESHOLDS.get(assertion.kind):
        draft.changed(place, f"A threshold now applies to the judge's rating from 1 to {_SCALE}")
        rating = {"scale": _SCALE, "minScore": _share(threshold)}
    draft.changed(place, OUR_JUDGE)
    return grader | rating | _judge_model(draft, named, folder, place)


def _filled(own_prompt: object, assertion: Assertion, variables: Keys, folder: str) -> str:
    """`own_prompt` is a text or a list of turns."""
    parts = as_list(files.loaded(own_prompt, folder))
    texts = (part.get("content", "") if isinstance(part, dict) else part for part in parts)
    given = variables | {"output": "(the output)", "rubric": as_text(assertion.value or "")}
    return "\n\n".join(rendered(as_text(text), given).strip() for text in texts)


def _standard(assertion: Assertion, variables: Keys) -> dict[str, str]:
    if assertion.kind == "context-faithfulness":
        if not variables.get("context"):
            raise NotCarried("context-faithfulness needs the variable `context`")
        if isinstance(variables["context"], MadeByCode):
            return {"criteria": "The context in the user's message supports every claim in it"}
        return {"context": "\n\n".join(map(as_text, as_list(variables["context"])))}
    if not assertion.value and assertion.kind != "context-relevance":
        raise NotCarried("it has no `value`")
    if wanted := OF_THE_CONTEXT.get(assertion.kind):
        return {"criteria": f"Whatever the output says, {wanted.format(as_text(assertion.value))}"}
    if assertion.kind in _FACTS:
        # Under `reference`, an answer that says less or more would fail.
        leeway = "It may say less or more, but it disagrees with no fact of this answer"
        return {"criteria": f"{leeway}: {as_text(assertion.value)}"}
    if isinstance(assertion.value, dict):
        return {"criteria": json.dumps(assertion.value, ensure_ascii=False, indent=1)}
    return {"criteria": "\n".join(map(as_text, as_list(assertion.value))).strip()}


def _similar(draft: Draft, assertion: Assertion, named: object, folder: str, place: str) -> Keys:
    references = as_list(assertion.value)
    if not references or not all(isinstance(each, str) and each.strip() for each in references):
        raise NotCarried("its `value` is not text")
    provider = provider_for(named, "embedding", folder)
    if provider and (providers.is_embedding(provider) or "provider" in assertion.keys):
        try:
            model = providers.embedding_model(provider)
        except NotCarried as reason:
            raise NotCarried(f"similar: its threshold is for one model, and {reason}") from None
    else:
        model = _USUAL_EMBEDDINGS
    threshold = _USUAL_THRESHOLDS["similar"] if assertion.threshold is None else assertion.threshold
    return {"type": "similar", "reference": references, "minScore": _share(threshold), **model}


def _judge_model(draft: Draft, named: object, folder: str, place: str) -> Keys:
    usual = {} if draft.suite and draft.suite.judge else _USUAL_JUDGE
    try:
        provider = provider_for(named, "text", folder)
        if provider is None or providers.is_embedding(provider):
            return usual
        keys = providers.chat_model(provider, folder).keys
    except NotCarried as reason:
        draft.changed(place, f"The judge is another model, since {reason}")
        return usual
    # With no settings of the config's own, the judge's defaults apply.
    return {key: each for key, each in keys.items() if provider.config or key != "requestParams"}


def _share(threshold: float) -> float:
    if not 0 < threshold <= 1:
        raise NotCarried(f"its threshold of {threshold:g} is not above 0 and at most 1")
    return threshold

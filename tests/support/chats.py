"""Chat files in a suite, and the body that a runner would post for one."""

import msgspec

from promptdiff.runners.http import anthropic, chat_completions, responses
from promptdiff.runners.protocol import Call
from tests.support.evaluations import job_of
from tests.support.project import SUITE

GRADER = {"type": "text", "contains": ["right"]}


def write_chat(folder, name, text, *scenarios, **keys):
    """Each scenario is its keys without a grader."""
    folder.write(f"prompts/{name.partition('#')[0]}", text)
    listed = [{"grader": GRADER} | each for each in scenarios or [{"prompt": "refund ticket"}]]
    folder.suite(**{"agent": None, "chat": name, "model": None, "scenarios": listed} | keys)


def with_vars(**values):
    return {"render": {"vars": values}}


def body_for(folder, *chat, **keys):
    write_chat(folder, *chat, **keys)
    job = job_of(folder.path / SUITE)
    request = job.scenarios[0].proposed
    call = Call(
        model=request.model,
        system=job.blobs[request.system].decode(),
        messages=request.messages,
        params=request.params,
        functions=request.functions,
    )
    body_of = responses.body_of if request.api else chat_completions.body_of
    return msgspec.to_builtins(
        (anthropic._body if request.runner == "anthropic" else body_of)(call)
    )


def turns_of(body):
    return [(turn["role"], turn["content"]) for turn in body["messages"]]

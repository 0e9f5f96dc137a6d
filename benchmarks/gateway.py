"""A Python function with one call, beside the `openai` runner making that call itself.

python -m benchmarks.gateway
"""

import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.workbench import Endpoint, Scratch, row

SAMPLES, WARM_UP, CONCURRENCY, DELAY_S = 100, 160, 8, 0.5
FUNCTION = """\
import openai

client = openai.OpenAI()

def answer(scenario):
    turns = [{"role": "user", "content": scenario["prompt"]}]
    return client.chat.completions.create(model="bench", messages=turns).choices[0].message.content
"""
APP = {"app": {"function": "bot.py#answer", "inputs": "bot.py"}}
RUNNER = {"agent": "prompt.md", "model": "bench"}


def seconds(scratch: Scratch, endpoint: Endpoint, arm: dict[str, object]) -> float:
    """From the last answer of the warm-up to the last of all, by the endpoint's clock."""
    answered: list[float] = []

    def note(request: bytes) -> bool:
        answered.append(time.perf_counter())
        return True

    endpoint.passes = note
    grader = {"type": "text", "contains": "ok"}
    scenarios = [
        {"prompt": f"Ticket {n}", "grader": dict(grader)} for n in range(WARM_UP + SAMPLES)
    ]
    suite = arm | {"runner": "openai", "baseUrl": endpoint.url, "concurrency": CONCURRENCY}
    scratch.write("suite.yaml", yaml.safe_dump(suite | {"runs": 1, "scenarios": scenarios}))
    scratch.run("promptdiff", "measure", "--scenario", "suite.yaml")
    assert len(answered) == WARM_UP + SAMPLES
    return answered[-1] - answered[WARM_UP - 1]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, endpoint = Scratch(Path(folder)), Endpoint()
        endpoint.delay_s = DELAY_S
        scratch.write("prompt.md", "Answer.")
        scratch.write("bot.py", FUNCTION)
        app, runner = (seconds(scratch, endpoint, each) for each in (APP, RUNNER))
    work, unit = f"{SAMPLES} samples of a warm `app` function", f"× `openai` ({runner:.1f} s)"
    row(work, f"{app:.1f} s", app / runner, unit, 1.3)


if __name__ == "__main__":
    main()

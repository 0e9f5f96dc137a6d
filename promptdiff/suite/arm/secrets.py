"""The secrets that a suite holds or names."""

from collections.abc import Iterator, Mapping

from promptdiff.contracts.headers import is_literal
from promptdiff.masking import Secrets, in_headers
from promptdiff.runners.registry import RUNNERS
from promptdiff.suite.arm.arm import keys_of_arm
from promptdiff.suite.format.keys import JudgeKeys, Suite


def secrets_of(suite: Suite, environment: Mapping[str, str]) -> Secrets:
    """Of its arms and its judges. Any header with a literal value may hold a key."""
    secrets: Secrets = {}
    for keys in _callers(suite):
        secrets |= in_headers({name: v for name, v in keys.headers.items() if is_literal(v)})
        kind = RUNNERS[keys.runner]
        secrets |= kind.secrets(environment, keys.base_url, keys.api_key_env, keys.headers)
    return secrets


def _callers(suite: Suite) -> Iterator[Suite | JudgeKeys]:
    yield from (suite, keys_of_arm(suite, "baseline"), keys_of_arm(suite, "proposed"))
    for written in (suite.grader, *(scenario.grader for scenario in suite.scenarios or ())):
        graders = written if isinstance(written, list) else [written]
        yield from (grader for grader in graders if isinstance(grader, JudgeKeys))

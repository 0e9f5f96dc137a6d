"""The npm tool's rule for `maxTurns`: a run that the cap cuts off fails, whatever it wrote."""

from msgspec.structs import replace

from promptdiff.contracts.checks import SkillCheck, ToolCheck
from promptdiff.contracts.job import Job, Scenario


def failing_at_turn_cap(job: Job) -> Job:
    scenarios = (replace(each, must_finish=not _grades_calls(each)) for each in job.scenarios)
    return replace(job, scenarios=tuple(scenarios))


def _grades_calls(scenario: Scenario) -> bool:
    """Such a scenario may set a low cap on purpose, to stop once the call has been made."""
    return any(isinstance(check, SkillCheck | ToolCheck) for check in scenario.checks)

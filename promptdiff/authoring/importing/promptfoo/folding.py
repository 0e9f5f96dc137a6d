"""Many tests of one shape as a dataset, whose rows are drawn once each and judged together."""

import json
from typing import Any

from promptdiff.authoring.importing.draft import Draft, Keys

_LEAST_ROWS = 20
_TAKE_CELLS = ("contains", "notContains", "anyOf", "equals", "criteria", "context", "reference")
_COLUMNS_WITH_A_MEANING = {"name", "messages"}


def folded(draft: Draft, scenarios: list[Keys], name: str, *, is_built: bool) -> list[Keys]:
    groups: dict[str, list[Keys]] = {}
    for scenario in scenarios:
        groups.setdefault(_shape(scenario, is_built) or scenario["name"], []).append(scenario)
    large = [group for group in groups.values() if len(group) >= _LEAST_ROWS]
    rows = {id(scenario) for group in large for scenario in group}
    datasets = [
        _dataset(draft, group, f"{name}-rows" + f"-{number}" * (len(large) > 1))
        for number, group in enumerate(large, 1)
    ]
    return [*(scenario for scenario in scenarios if id(scenario) not in rows), *datasets]


def _shape(scenario: Keys, is_built: bool) -> str | None:
    """What rows must share. None for a test that would not mean the same as a row."""
    variables = scenario.get("render", {}).get("vars", {})
    columns = {name.lower() for name in variables}
    shared = json.dumps(
        [
            {key: None if key in _TAKE_CELLS else value for key, value in grader.items()}
            for grader in scenario.get("grader", [])
        ]
    )
    if (
        not any(str(value).strip() for value in variables.values())
        or len(columns) < len(variables)
        or columns & _COLUMNS_WITH_A_MEANING
        or {"prompt", "input"} <= columns
        or any(name.startswith("expected_") for name in columns)
        # Scripts get a row's headings in lower case, and the suite reads no file for a cell.
        or (columns != set(variables) and (is_built or '"inputs"' in shared))
        or any(isinstance(value, dict) and "file" in value for value in variables.values())
        or "{{" in shared
        or scenario.keys() & {"images", "followUps"}
    ):
        return None
    return json.dumps([shared, list(variables), scenario.get("prompt")])


def _dataset(draft: Draft, group: list[Keys], name: str) -> Keys:
    rows = [
        {"name": each["name"]} | {k: _cell(v) for k, v in each["render"]["vars"].items()}
        for each in group
    ]
    graders = [dict(grader) for grader in group[0].get("grader", [])]
    for number, grader in enumerate(graders):
        for key in [key for key in _TAKE_CELLS if key in grader]:
            values = [each["grader"][number][key] for each in group]
            if any(value != values[0] or "{{" in str(value) for value in values):
                column = f"expected_{number + 1}_{key.lower()}"
                for row, value in zip(rows, values, strict=True):
                    row[column] = value
                grader[key] = (
                    [f"{{{{{column}}}}}"] if isinstance(values[0], list) else f"{{{{{column}}}}}"
                )
    own = {key: value for key, value in group[0].items() if key in ("prompt", "mode")}
    scenario = {"name": name, "dataset": draft.add_dataset(name, rows), **own}
    return scenario | ({"grader": graders} if graders else {})


def _cell(binding: Any) -> Any:
    return binding["text"] if isinstance(binding, dict) and set(binding) == {"text"} else binding

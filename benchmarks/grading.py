"""A `python` grader's time beside that of a `command` that starts Python for the same check.

python -m benchmarks.grading
"""

import json
import tempfile
from pathlib import Path

import yaml

from benchmarks.workbench import Endpoint, Scratch, row

SAMPLES = 1000
CHECKS = """\
def is_ok(sample):
    return sample["output"] == "ok"

if __name__ == "__main__":
    import json, os, sys
    sys.exit(not is_ok(json.load(open(os.environ["PROMPTDIFF_SAMPLE_FILE"]))))
"""
FUNCTION = {"type": "python", "function": "checks.py#is_ok"}
COMMAND = {"type": "command", "command": "python3 checks.py", "inputs": "checks.py"}


def seconds(scratch: Scratch, endpoint: Endpoint, grader: dict[str, str]) -> float:
    """The whole of `measure`, which caches nothing, so the calls count too."""
    suite = {"agent": "prompt.md", "runner": "openai", "model": "bench", "baseUrl": endpoint.url}
    scenarios = [{"prompt": f"Ticket {n}", "grader": dict(grader)} for n in range(SAMPLES // 10)]
    suite |= {"mode": "text", "runs": 10, "scenarios": scenarios}
    scratch.write("suite.yaml", yaml.safe_dump(suite))
    command = ("promptdiff", "measure", "--scenario", "suite.yaml", "--json", "--output", "report")
    taken = scratch.seconds(*command, repeats=3)
    (result,) = json.loads((scratch.folder / "report").read_text())["suites"]
    assert sum(each["proposed"]["passes"] for each in result["scenarios"]) == SAMPLES
    return taken


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, endpoint = Scratch(Path(folder)), Endpoint()
        scratch.environment["PROMPTDIFF_NO_DAEMON"] = "1"
        scratch.write("prompt.md", "Answer.")
        scratch.write("checks.py", CHECKS)
        function, command = (seconds(scratch, endpoint, each) for each in (FUNCTION, COMMAND))
    work, unit = f"{SAMPLES:,} samples, a `python` grader", f"× a `command` ({command:.1f} s)"
    row(work, f"{function:.1f} s", function / command, unit, 1 / 5)


if __name__ == "__main__":
    main()

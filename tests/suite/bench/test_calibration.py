import json

from promptdiff.suite.bench.calibration import require_calibrated, rubric_sha256
from tests.support.evaluations import parts_of
from tests.support.project import SUITE, scenario


def test_a_rubric_in_utf_16_matches_its_record(folder):
    folder.write("prompts/tone.md", "Be kind.".encode("utf-16"))
    judge = {"model": "m", "runner": "openai"}
    record = {"rubricSha256": rubric_sha256("Be kind."), "accuracy": {"pass": 1, "fail": 1}}
    folder.write("prompts/tone.md.calibration.json", json.dumps(record | judge))
    folder.suite(scenarios=[scenario("a", grader={"type": "judge", "rubric": "tone.md"} | judge)])
    _, _, bench, _, arm = parts_of(folder.path / SUITE)
    assert require_calibrated(bench.judges[0], arm.access) is None

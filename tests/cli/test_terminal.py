import json
import os


def test_no_color_beats_force_color(project):
    project.suite(runs=4)
    forced = {**os.environ, "FORCE_COLOR": "1"}
    assert "\x1b[" in project.promptdiff(env=forced).stdout
    assert "\x1b[" not in project.promptdiff(env=forced | {"NO_COLOR": "1"}).stdout
    assert json.loads(project.promptdiff("--json", env=forced).stdout)["verdict"] == "pass"

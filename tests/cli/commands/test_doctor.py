from tests.support.endpoint import Answer


def test_doctor_names_each_problem_and_its_fix(project, model, monkeypatch):
    project.suite(apiKeyEnv="TEAM_KEY")
    sick = project.promptdiff("doctor", code=1).text
    assert "PROBLEM hooks" in sick
    assert "TEAM_KEY is not set" in sick
    project.promptdiff("install")
    monkeypatch.setenv("TEAM_KEY", "sk-team")
    model.script = lambda request: Answer(status=401)
    assert "rejects the key" in project.promptdiff("doctor", code=1).text
    model.script = lambda request: Answer(body={"data": []})
    assert "PROBLEM" not in project.promptdiff("doctor").text
    assert {request.path for request in model.requests} == {"/v1/models"}

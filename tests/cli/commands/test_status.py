def test_status_says_what_has_a_receipt_and_what_a_push_would_do(project, remote):
    assert (
        "as in HEAD, no receipt A push of HEAD would be let through"
        in project.promptdiff("status").text
    )
    project.edit("Be kind.")
    assert "edited, no receipt" in project.promptdiff("status").text
    project.save()
    assert project.promptdiff("status", "--json").json["push"]["verdict"] == "fail"
    project.edit("Be quick.")
    project.commit()
    status = project.promptdiff("status", "--json").json
    assert (status["suites"][0]["verdict"], status["push"]["verdict"]) == ("pass", "evaluate")

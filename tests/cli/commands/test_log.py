import pytest


def test_log_follows_renames_and_show_finds_a_receipt_in_each_way(hooked):
    hooked.edit("BREAK refund")
    hooked.promptdiff("--bypass", "refund", "--reason", "retired")
    hooked.commit()
    hooked.git("mv", "prompts", "moved")
    hooked.commit()
    hooked.edit("Be kind.", "moved/triage.md")
    hooked.commit()
    entries = hooked.promptdiff("log", "moved/triage.md", "--json").json["entries"]
    assert [entry["verdict"] for entry in entries] == ["pass", "pass", "none"]
    assert entries[0]["passRate"] == pytest.approx(2 / 3)
    assert entries[1]["bypass"]["reason"] == "retired"
    assert "<svg" in hooked.promptdiff("log", "--format", "html").stdout

    for subject in ([], ["HEAD"], ["moved/triage.md"], [entries[0]["receipt"][:8]]):
        shown = hooked.promptdiff("show", *subject).text
        assert entries[0]["receipt"] in shown
        assert "login is right" in shown
    hooked.promptdiff("cache", "clear")
    assert "not in this machine's cache" in hooked.promptdiff("show").text
    assert "no receipt" in hooked.promptdiff("show", "feedbeef", code=2).text

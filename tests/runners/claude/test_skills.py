from promptdiff.runners.claude.skills import user_skill_exists


def test_a_user_skill_is_found_where_the_given_environment_says(home, tmp_path):
    (home / ".claude/skills/deploy").mkdir(parents=True)
    (home / ".claude/skills/deploy/SKILL.md").touch()

    assert user_skill_exists("deploy", {"HOME": str(home)})
    assert user_skill_exists("deploy", {"CLAUDE_CONFIG_DIR": str(home / ".claude")})
    assert not user_skill_exists("deploy", {"HOME": str(home), "CLAUDE_CONFIG_DIR": str(tmp_path)})
    assert not user_skill_exists("deploy", {})
    assert not user_skill_exists("other", {"HOME": str(home)})
    assert not user_skill_exists("a\0b", {"HOME": str(home)})

import pytest


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("git promptdiff ver", "verify"),
        ("promptdiff daemon sto", "stop"),
        ("git promptdiff HEAD --format m", "markdown"),
        ("promptdiff compare --cache-", "--cache-dir"),
    ],
)
def test_bash_completes_commands_flags_and_choices(folder, typed, offered):
    script = f"""eval "$(promptdiff completion bash)"; COMP_WORDS=({typed})
        COMP_CWORD={len(typed.split()) - 1}; _git_promptdiff; echo "${{COMPREPLY[@]}}" """
    assert folder.run("bash", "-c", script).stdout == f"{offered}\n"


@pytest.mark.slow
def test_zsh_completes_too(folder):
    script = """compdef() { :; }; compadd() { print -l -- "$@"; }
        eval "$(promptdiff completion zsh)"
        words=(promptdiff cache ""); CURRENT=3; _git-promptdiff"""
    assert {"stats", "prune", "--json"} < set(folder.run("zsh", "-c", script).stdout.split())

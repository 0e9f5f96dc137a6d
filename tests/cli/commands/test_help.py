from promptdiff.cli.man_page import man_page
from promptdiff.cli.registry import COMMANDS


def test_help_lists_every_command_and_the_man_page_is_current(folder, pytestconfig):
    listed = folder.promptdiff("help").stdout
    assert all(f"\n  {name} " in listed for name in COMMANDS)
    assert "--base REV" in folder.promptdiff("help", "verify").stdout
    assert (pytestconfig.rootpath / "docs/git-promptdiff.1").read_text() == man_page()

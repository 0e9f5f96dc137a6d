"""Runs promptdiff's commands in the test's own process, which is several times quicker."""

import io
import shlex
from contextlib import redirect_stdout

import pytest

from promptdiff.cli.registry import dispatch
from tests.support.project import Ran


def promptdiff(project, *words, code=0):
    """Raises what the command line would print as a refusal."""
    printed = io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed):
        patch.chdir(project.path)
        patch.setenv("PROMPTDIFF_NO_DAEMON", "1")
        ran = Ran(words, dispatch(list(words)), printed.getvalue(), "")
    assert code is None or ran.returncode == code, ran.stdout
    return ran


def follow(project, command, code=0):
    return promptdiff(project, *shlex.split(command)[2:], code=code)

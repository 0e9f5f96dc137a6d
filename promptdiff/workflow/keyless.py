"""Someone with no key can leave an edit to CI, on a branch that a push does not check."""

import shlex
from itertools import count

from promptdiff.contracts.result import Report
from promptdiff.git.repository import Repository
from promptdiff.workflow.production import BRANCHES, current_branch, tracked_remote


def lacks_only_a_key(report: Report) -> bool:
    unfinished = [result for result in report.suites if result.verdict == "incomplete"]
    return report.verdict == "incomplete" and all(result.lacks_key for result in unfinished)


def can_leave_to_ci(repository: Repository) -> bool:
    remote = tracked_remote(repository)
    return remote.name is not None and not remote.protects(current_branch(repository))


def way_to_ci(repository: Repository) -> str | None:
    """The command that leads there. None with no remote, or with HEAD detached, as in CI."""
    remote, branch = tracked_remote(repository), current_branch(repository)
    if not (remote.name and remote.production_ref and branch):
        return None
    if not remote.protects(branch):
        return f"git push -u {shlex.quote(remote.name)} HEAD"
    commands = []
    if not remote.settings.protect:
        production = remote.production_ref.removeprefix(BRANCHES)
        commands.append(f"git config promptdiff.protect {shlex.quote(production)}")
    if remote.settings.protect or branch == remote.production_ref:
        names = (f"edit-{number}" for number in count(1))
        taken = ("", f"refs/remotes/{remote.name}/")
        free = (name for name in names if not any(repository.resolve(p + name) for p in taken))
        if remote.protects(BRANCHES + (name := next(free))) and remote.settings.protect:
            return None
        commands.append(f"git switch -c {name}")
    return " && ".join(commands)

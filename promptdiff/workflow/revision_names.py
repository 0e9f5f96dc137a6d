"""Names for the two sides in a printed command, where a hook knows only their hashes."""

from promptdiff.changes.sides import Side, Sides
from promptdiff.changes.tracked_suites import TrackedSuite
from promptdiff.contracts.folders import SUITE_SUFFIXES
from promptdiff.git.repository import Repository
from promptdiff.workflow.production import Remote, tracked_remote


def named_arguments(sides: Sides, suite: TrackedSuite) -> tuple[str, ...]:
    repository = suite.source.objects.repository
    old, new = sides.baseline, sides.proposed
    # A server's names mean other commits in the clone where the command is run.
    if not (sides.by_hash and new.revision and repository.has_worktree):
        return sides.arguments
    if new.label == "staged":
        return () if _is_the_worktree(repository, new.revision, suite) else sides.arguments
    proposed = _name(repository, new, new.label) or sides.arguments[1]
    production = tracked_remote(repository).production_name
    if production and repository.resolve(production) != old.revision:
        parting = repository.answer("merge-base", production, new.revision)
        if parting == old.revision:
            return (f"{production}...{proposed}",)
    return _name(repository, old, production) or sides.arguments[0], proposed


def as_on_server(repository: Repository, sides: Sides) -> Sides:
    """Labels an earlier commit with the server's name for it, if it has one."""
    old = sides.baseline
    if old.revision and old.revision.startswith(old.label):
        old = old._replace(label=_name(repository, old, None) or old.label)
    return sides._replace(baseline=old)


def hashes_explained(sides: Sides, server: Remote) -> str:
    """A server's commands keep their hashes, since its names may mean other commits in a clone."""
    (old, new), label = sides.arguments, sides.baseline.label
    if sides.baseline.revision == server.production_tip:
        meaning = f"the server's {server.production_name}"
    elif label == "production":
        meaning = f"where this leaves the server's {server.production_name}"
    elif label == "nothing":
        meaning = "git's empty tree"
    else:
        meaning = "the last prompt that was fit to ship" + f", {label}" * (label not in old)
    return f"In these commands, {old} is {meaning}, and {new} is the pushed {sides.proposed.label}."


def _name(repository: Repository, side: Side, preferred: str | None) -> str | None:
    if preferred and repository.resolve(preferred) == side.revision:
        return preferred
    options = ("--sort=-refname", "--format=%(refname:short)", f"--points-at={side.revision}")
    tags_first = repository.text(
        "for-each-ref", *options, "refs/tags", "refs/remotes", "refs/heads"
    )
    return next(iter(tags_first.split()), None)


def _is_the_worktree(repository: Repository, tree: str, suite: TrackedSuite) -> bool:
    """As it usually is under `commit -a`."""
    read = [f":(literal){path}" for path in suite.consulted if path]
    untracked = ("ls-files", "--others", "--exclude-standard", "--")
    return repository.answer("diff", "--quiet", tree) is not None and not repository.run(
        *untracked, *read, *(f"*{suffix}" for suffix in SUITE_SUFFIXES)
    )

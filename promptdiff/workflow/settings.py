"""`.promptdiffconfig`: the team's settings, in git's config syntax."""

from typing import NamedTuple

from promptdiff.errors import Refusal, did_you_mean
from promptdiff.git.repository import Repository, complaint, config_entries
from promptdiff.git.tree_source import TreeSource

FILE = ".promptdiffconfig"
_KEYS = ("protect", "production", "onCommit")
_MODES = ("block", "warn", "off")


class Settings(NamedTuple):
    """Each is empty if it is not set."""

    protect: tuple[str, ...] = ()
    production: str = ""
    on_commit: str = ""


def own_settings(repository: Repository) -> Settings:
    """Those in `git config`, which come before the team's."""
    return _settings({key: repository.settings(f"promptdiff.{key.lower()}") for key in _KEYS})


def team_settings(repository: Repository, revision: str) -> Settings | None:
    """None if that commit or tree has no such file. Raises Refusal for a faulty one."""
    blob = repository.answer("rev-parse", "--verify", "-q", f"{revision}:{FILE}")
    if blob is None:
        return None
    # Through stdin, since `--blob` rejects the byte order mark that git allows in a file.
    content = repository.attempt("cat-file", "blob", blob)
    read = ("config", "--no-includes", "--file", "-", "--list", "-z")
    lines = b"\n".join(content.stdout.splitlines())  # git would read past a lone carriage return
    listing = content if content.returncode else repository.attempt(*read, stdin=lines)
    if b"\0" in content.stdout:
        raise Refusal(f"{FILE} is not UTF-8, which git's config files must be.")
    if listing.returncode:
        said = complaint(listing).replace(" in standard input", "")
        raise Refusal(f"{FILE} is not in git's config syntax: {said}.")
    entries = config_entries(listing.stdout, bare="")
    known = {f"promptdiff.{key.lower()}": key for key in _KEYS}
    for name, values in entries.items():
        if name not in known:
            hint = did_you_mean(name.rpartition(".")[2], _KEYS)
            raise Refusal(
                f'{FILE} has an unknown key, "{name}". '
                f"Under [promptdiff] it takes {', '.join(_KEYS)}.{hint}"
            )
        if not all(value.strip() for value in values):
            raise Refusal(f"{FILE} gives {known[name]} no value.")
    settings = _settings({key: entries.get(name, []) for name, key in known.items()})
    check_mode(settings.on_commit, f"{FILE}: onCommit")
    return settings


def check_proposed_settings(old: TreeSource, new: TreeSource) -> None:
    """Raises Refusal if the change makes the file a faulty one."""
    if old.stamp(FILE) != new.stamp(FILE):
        team_settings(new.objects.repository, new.tree)


def check_mode(mode: str, place: str) -> None:
    if mode not in ("", *_MODES):
        raise Refusal(f'{place} is "{mode}". Use {", ".join(_MODES)}.')


def _settings(values: dict[str, list[str]]) -> Settings:
    return Settings(
        protect=tuple(" ".join(values["protect"]).replace(",", " ").split()),
        production=next(reversed(values["production"]), ""),
        on_commit=next(reversed(values["onCommit"]), ""),
    )

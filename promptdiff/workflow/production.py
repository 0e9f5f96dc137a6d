"""Which commit counts as production for a pushed ref."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from promptdiff.errors import Refusal, Unfinished
from promptdiff.git.notes_sync import FETCH
from promptdiff.git.repository import Repository, complaint
from promptdiff.workflow.settings import FILE, Settings, own_settings, team_settings

BRANCHES, TAGS = "refs/heads/", "refs/tags/"
_USUAL_NAMES = ("refs/heads/main", "refs/heads/master")


Asking = Literal["always", "if needed", "never"]


class Update(NamedTuple):
    ref: str  # as the remote names it
    old: str | None
    new: str | None


class Listing(NamedTuple):
    head: str | None
    tips: Mapping[str, str]

    @property
    def default_branch(self) -> str | None:
        branches = [ref for ref in self.tips if ref.startswith(BRANCHES)]
        candidates = (self.head, *_USUAL_NAMES, *(branches if len(branches) == 1 else ()))
        return next((ref for ref in candidates if ref in self.tips), self.head)


class Remote:
    """The refs of the repository that is pushed to. With no name, there are none."""

    def __init__(
        self, repository: Repository, name: str | None, asking: Asking = "if needed"
    ) -> None:
        self.name = name
        self.news: set[str] = set()  # tips that this clone had not seen before
        self.problems: list[str] = []  # with the team's settings
        self._repository = repository
        self._asking = asking
        self._own = own_settings(repository)
        self._unborn: str | None = None  # the team's production, while the remote lacks it

    @cached_property
    def production_ref(self) -> str | None:
        return self._chosen or self._team_choice or self.listing.default_branch

    @property
    def production_tip(self) -> str | None:
        ref = self.production_ref or ""  # first, since it may renew the listing
        return self.listing.tips.get(ref)

    @property
    def production_name(self) -> str | None:
        """What this clone calls it."""
        branch = self.production_tip and (self.production_ref or "").removeprefix(BRANCHES)
        return f"{self.name}/{branch}" if branch and self.name else branch

    @cached_property
    def settings(self) -> Settings:
        """The team's are production's own, so that a push cannot loosen its own check."""
        own = self._own
        elsewhere = self.production_ref != self.listing.default_branch
        team = self._team_settings(self.production_ref) if elsewhere else None
        team = team or self._on_default_branch or Settings()
        # A misspelt pattern in the file would otherwise switch the gate off for everybody.
        protect = (*team.protect, self.production_ref or "") if team.protect else ()
        return Settings(own.protect or protect, "", own.on_commit or team.on_commit)

    @cached_property
    def _team_choice(self) -> str | None:
        team = self._on_default_branch
        if not team or not team.production:
            return None
        ref = self._branch(team.production)
        if ref not in self.listing.tips:
            self.listing = self._listing(ref)
        if ref in self.listing.tips:
            return ref
        self.problems.append(
            f"{FILE} is ignored: its production, {team.production}, is no branch of the remote."
        )
        self._on_default_branch, self._unborn = None, ref
        return None

    @cached_property
    def _on_default_branch(self) -> Settings | None:
        return self._team_settings(self.listing.default_branch)

    def _team_settings(self, ref: str | None) -> Settings | None:
        """A faulty file counts for nothing, so that it cannot block its own repair."""
        tip = self.listing.tips.get(ref or "")
        revision = self.fetched(tip, ref or "") if tip else None if self.name else "HEAD"
        try:
            return team_settings(self._repository, revision) if revision else None
        except Refusal as fault:
            self.problems.append(f"{fault} Production's copy is ignored until it is mended.")
            return Settings()

    @cached_property
    def listing(self) -> Listing:
        return self._listing(self._chosen)

    def _listing(self, production: str | None) -> Listing:
        """Tracking refs need no network, but miss a default branch that was renamed."""
        if self.name is None:
            return self._local(BRANCHES) if production else Listing(None, {})
        tracked = self._local(f"refs/remotes/{self.name}/")
        knows = (production or tracked.head) in tracked.tips
        enough = self._asking == "never" or (knows and self._asking == "if needed")
        return tracked if enough else self._ask()

    def _ask(self) -> Listing:
        patterns = ("HEAD", "refs/heads/*", "refs/tags/*")
        answer = self._repository.attempt("ls-remote", "--symref", "--", self.name or "", *patterns)
        if answer.returncode:
            raise Unfinished(
                f"The remote cannot be asked for its default branch: {complaint(answer)} "
                "To check without it, use `git promptdiff verify --base REV`."
            )
        head, tips = None, {}
        for line in answer.stdout.decode(errors="replace").splitlines():
            value, _, ref = line.partition("\t")
            if ref != "HEAD" and not value.startswith("ref: "):
                tips[ref.removesuffix("^{}")] = value
            elif ref == "HEAD" and value.startswith("ref: "):
                head = value.removeprefix("ref: ")
        return Listing(head, tips)

    def protects(self, ref: str) -> bool:
        if ref.startswith("refs/notes/"):
            return False
        patterns = self.settings.protect
        # A tag ships its prompt, so naming some branches must not switch off the check of tags.
        if ref.startswith(TAGS) and not any(pattern.startswith(TAGS) for pattern in patterns):
            return True
        names = (ref, ref.removeprefix(BRANCHES), ref.removeprefix(TAGS))
        chosen = any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
        return chosen or not patterns

    def is_release(self, ref: str) -> bool:
        """A tag, or a branch that the settings single out: it ships what it points at."""
        singled_out = bool(self.settings.protect) or ref == self._unborn
        return ref != self.production_ref and (singled_out or ref.startswith(TAGS))

    def already_has(self, update: Update, commit: str) -> bool:
        """Whether the commit is on a checked ref. A new production may start from the default."""
        founding = update.ref == self.production_ref
        trusted = self.listing.default_branch if founding else self.production_ref
        checked = (
            tip for ref, tip in self.listing.tips.items() if ref == trusted or self.protects(ref)
        )
        return self._repository.is_on_any(commit, checked)

    def checked_before(self, commit: str) -> list[str]:
        """Its nearest ancestors that are on a checked ref, or the commit itself if it is on one."""
        tips = "".join(f"^{tip}\n" for ref, tip in self.listing.tips.items() if self.protects(ref))
        walk = ("rev-list", "--boundary", "--ignore-missing", "--stdin", commit)
        listed = self._repository.run(*walk, stdin=tips.encode()).decode().split()
        return [each[1:] for each in listed if each.startswith("-")] if listed else [commit]

    def baseline(self, update: Update, commit: str) -> str | None:
        """None when the remote has no production yet, so that every prompt is new."""
        if update.ref == self.production_ref:
            return update.old and self.fetched(update.old, update.ref)
        if self.production_tip is None:
            if self._chosen and self.listing.tips:
                raise Refusal(
                    f"promptdiff.production names {self._chosen}, which the remote does not have."
                )
            return None
        tip = self.fetched(self.production_tip, self.production_ref or "")
        return self._repository.merge_base(commit, tip, self.name or "origin") or tip

    def fetched(self, commit: str, ref: str) -> str:
        repository = self._repository
        if found := repository.resolve(commit):
            return found
        if self.name and self._asking != "never":
            self.news.add(commit)
            repository.attempt(
                *(word for word in FETCH if word != "--no-filter"), "--", self.name, ref
            )
        if found := repository.resolve(commit):
            return found
        raise Unfinished(
            f"The remote's {ref} is at {commit[:12]}, which this clone lacks. Run `git fetch`."
        )

    @property
    def _chosen(self) -> str | None:
        return self._branch(self._own.production) if self._own.production else None

    def _branch(self, name: str) -> str:
        return BRANCHES + name.removeprefix(BRANCHES).removeprefix(f"{self.name}/")

    def _local(self, prefix: str) -> Listing:
        fields = "--format=%(refname) %(objectname) %(symref)"
        head, tips = None, {}
        for line in self._repository.text("for-each-ref", fields, prefix).splitlines():
            ref, tip, target = line.split(" ")
            if target:
                head = BRANCHES + target.removeprefix(prefix)
            else:
                tips[BRANCHES + ref.removeprefix(prefix)] = tip
        return Listing(head, tips)


class Server(Remote):
    """This very repository, as its pre-receive hook sees it."""

    def __init__(self, repository: Repository) -> None:
        super().__init__(repository, None)

    def _listing(self, production: str | None) -> Listing:
        fields = "--format=%(refname) %(objectname)"
        lines = self._repository.text("for-each-ref", fields, BRANCHES, TAGS).splitlines()
        tips = {ref: tip for ref, _, tip in (line.partition(" ") for line in lines)}
        return Listing(self._repository.answer("symbolic-ref", "-q", "HEAD"), tips)


@lru_cache(maxsize=1)
def tracked_remote(repository: Repository) -> Remote:
    """As this clone last saw it, with no use of the network. Read once for each command."""
    return Remote(repository, usual_remote(repository), asking="never")


def current_branch(repository: Repository) -> str:
    """Its full name, or nothing if HEAD is detached."""
    return repository.answer("symbolic-ref", "-q", "HEAD") or ""


def usual_remote(repository: Repository) -> str | None:
    """Where a plain `git push` would go."""
    names = repository.text("remote").split()
    branch = current_branch(repository).removeprefix(BRANCHES)
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    candidates = (*map(repository.setting, keys), "origin", *names)
    return next((name for name in candidates if name in names), None)

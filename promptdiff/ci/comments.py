"""Keeps one comment on a pull request up to date, through GitHub's or GitLab's REST API."""

import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError

import msgspec
from msgspec import Struct

from promptdiff.errors import Unfinished

MARKER = "<!-- promptdiff -->"
_PER_PAGE = 100
_MOST_PAGES = 50
_TIMEOUT_S = 30

T = TypeVar("T")


class _User(Struct):
    id: int
    type: str = ""


class _Comment(Struct):
    id: int
    body: str = ""
    user: _User | None = None  # on GitHub
    author: _User | None = None  # on GitLab


class _Forbidden(Unfinished):
    pass


@dataclass(frozen=True, kw_only=True)
class Thread:
    comments_url: str
    edit_url: str  # a comment's id follows it
    edit_method: str
    user_url: str
    headers: Mapping[str, str] = field(repr=False)

    def keep(self, text: str, *, create: bool) -> None:
        """Rewrites our comment. Where there is none, posts one if `create`."""
        # GitLab runs a line that starts with a slash as a quick action, such as /merge.
        body = f"{MARKER}\n{text}".replace("\n/", "\n /")
        own = self._own_comment()
        if own and own.body.strip() != body.strip():
            self._call(self.edit_method, f"{self.edit_url}/{own.id}", _Comment, {"body": body})
        elif create and not own:
            self._call("POST", self.comments_url, _Comment, {"body": body})

    def _own_comment(self) -> _Comment | None:
        for page in range(1, _MOST_PAGES + 1):
            url = f"{self.comments_url}?per_page={_PER_PAGE}&page={page}"
            comments = self._call("GET", url, list[_Comment])
            if marked := [each for each in comments if each.body.startswith(MARKER)]:
                me = self._me()
                if own := next((each for each in marked if _is_by(each, me)), None):
                    return own
            if len(comments) < _PER_PAGE:
                break
        return None

    def _me(self) -> _User | None:
        """None for the token of a GitHub workflow or app, which may not ask."""
        try:
            return self._call("GET", self.user_url, _User)
        except _Forbidden:
            return None

    def _call(self, method: str, url: str, answer: type[T], body: Any = None) -> T:
        try:
            request = urllib.request.Request(
                url,
                data=msgspec.json.encode(body) if body else None,
                headers={"Content-Type": "application/json", "User-Agent": "promptdiff"},
                method=method,
            )
            for name, value in self.headers.items():
                request.add_unredirected_header(name, value)
            with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
                return msgspec.json.decode(response.read(), type=answer)
        except HTTPError as error:
            error.close()
            if error.code in (401, 403, 404):
                raise _Forbidden(f"the token may not comment (HTTP {error.code})") from None
            raise Unfinished(f"the API answered HTTP {error.code}") from None
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            raise Unfinished(f"the API did not answer as it should: {error}") from None


def _is_by(comment: _Comment, me: _User | None) -> bool:
    """Anyone can post the marker, and could then edit a verdict that we wrote in their comment."""
    author = comment.user or comment.author
    return author is not None and (author.id == me.id if me else author.type == "Bot")

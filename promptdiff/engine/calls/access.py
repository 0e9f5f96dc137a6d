"""Which of a job's keys and headers a call is made with."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from promptdiff.contracts.checks import ModelCheck
from promptdiff.contracts.headers import has_own_text, headers_id
from promptdiff.contracts.job import Access, Role
from promptdiff.contracts.request import Request

_CREDENTIAL = re.compile("auth|api-?key|subscription-key|token$|secret|cookie")


def access_for(target: Request | ModelCheck, role: Role, listed: Sequence[Access]) -> Access:
    """One with no access of its own takes the first that is listed for its endpoint."""
    here = [a for a in listed if (a.runner, a.base_url) == (target.runner, target.base_url)]
    own = [access for access in here if access.role == role]
    usual = next(iter(own or here), Access(runner=target.runner))
    candidates = own if role == "judge" else (*own, *here)
    written = next((a for a in candidates if headers_id(a.headers) == target.headers_id), usual)
    if role == "judge" or written is usual:
        return written
    return replace(usual, headers=_with_todays_credentials(written.headers, usual.headers))


def _with_todays_credentials(old: Mapping[str, str], today: Mapping[str, str]) -> dict[str, str]:
    """The old arm keeps the headers that chose its answers, but its keys may be revoked by now."""
    old, today = ({name.lower(): value for name, value in each.items()} for each in (old, today))
    settings = {
        name
        for name, value in (*old.items(), *today.items())
        if has_own_text(name, value) and not _CREDENTIAL.search(name)
    }
    credentials = {name: value for name, value in today.items() if name not in settings}
    return credentials | {name: value for name, value in old.items() if name in settings}

"""Each client's AWS login, looked up once and kept in memory while it is good."""

import asyncio
import hashlib
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from promptdiff.masking import in_environment, masked
from promptdiff.processes import Tail, run_process
from promptdiff.runners.keyless import KeylessError
from promptdiff.runners.protocol import RunnerError

LOOKUP_SECONDS = 60.0  # a `credential_process` may wait for the user's approval
KEPT_SECONDS = 900.0
RENEWED_SECONDS_EARLY = 60.0
_FILES = {"AWS_CONFIG_FILE": "config", "AWS_SHARED_CREDENTIALS_FILE": "credentials"}


class Login(Struct, frozen=True):
    key_id: str
    secret: str
    token: str | None = None
    source: str = "env"  # as botocore names it
    expires_at: float | None = None

    def __repr__(self) -> str:
        return f"Login(source={self.source!r})"


class _Lookup(Struct):
    login: Login | None = None
    problem: str = ""
    is_logged_out: bool = False


class Logins:
    def __init__(self, how_to_log_in: str) -> None:
        self._how_to_log_in = how_to_log_in
        self._lookups: dict[bytes, asyncio.Task[_Lookup]] = {}

    async def of(self, environment: Mapping[str, str], region: str) -> Login:
        """Calls that arrive together share one lookup."""
        key_id, secret, token = (
            environment.get(f"AWS_{name}", "").strip()
            for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")
        )
        if key_id and secret:  # first in botocore's order too
            return Login(key_id, secret, token or None)
        key = _identity(environment)
        if key not in self._lookups:
            self._lookups[key] = asyncio.create_task(self._look_up(key, environment, region))
        lookup = await asyncio.shield(self._lookups[key])
        if lookup.login:
            return lookup.login
        problem = " ".join(masked(lookup.problem, in_environment(environment)).split()).rstrip(".")
        if lookup.is_logged_out:
            why = f": {problem}" if problem else ""
            raise KeylessError(f"There is no AWS login{why}. {self._how_to_log_in}.", "fatal")
        raise RunnerError(f"The AWS login cannot be used: {problem}.", "fatal")

    def forget(self, environment: Mapping[str, str]) -> None:
        self._lookups.pop(_identity(environment), None)

    async def close(self) -> None:
        lookups = list(self._lookups.values())
        for each in lookups:
            each.cancel()
        await asyncio.gather(*lookups, return_exceptions=True)

    async def _look_up(self, key: bytes, environment: Mapping[str, str], region: str) -> _Lookup:
        kept = 0.0  # a failure is not kept, so the next command sees a new `aws sso login`
        try:
            for_sts = {"AWS_DEFAULT_REGION": region} if region else {}
            lookup = await _ask_botocore({**for_sts, **environment})
            if lookup.login:
                left = (lookup.login.expires_at or float("inf")) - time.time()
                kept = min(KEPT_SECONDS, max(left - RENEWED_SECONDS_EARLY, left / 2))
            return lookup
        finally:
            if kept > 0:
                asyncio.get_running_loop().call_later(kept, self._lookups.pop, key, None)
            else:
                self._lookups.pop(key, None)


def _identity(environment: Mapping[str, str]) -> bytes:
    """Of every variable, since a `credential_process` may read any. Hashed: some hold keys."""
    home, edits = environment.get("HOME", ""), []
    for variable, name in _FILES.items():
        with suppress(OSError):
            path = os.path.expanduser(environment.get(variable) or f"{home}/.aws/{name}")
            edits.append(os.stat(_folder(environment) / path).st_mtime_ns)
    return hashlib.sha256(repr((sorted(environment.items()), edits)).encode()).digest()


def _folder(environment: Mapping[str, str]) -> Path:
    folder = environment.get("PWD", "")
    return Path(folder if os.path.isdir(folder) else "/")


async def _ask_botocore(environment: Mapping[str, str]) -> _Lookup:
    printed, complaints = Tail(), Tail()
    try:
        await run_process(
            [sys.executable, "-P", str(Path(__file__).with_name("find_login.py"))],
            cwd=_folder(environment),
            environment=environment,
            timeout_s=LOOKUP_SECONDS,
            stdout=printed,
            stderr=complaints,
        )
        return msgspec.json.decode(printed.text(), type=_Lookup)
    except TimeoutError:
        return _Lookup(problem=f"it was not found within {LOOKUP_SECONDS:g} s")
    except (OSError, msgspec.DecodeError) as error:
        return _Lookup(problem=complaints.text().rpartition("\n")[2] or str(error))

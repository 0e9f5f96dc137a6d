"""The cache: one SQLite file of samples, grades and reports, and a tally of each day's spend."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from promptdiff import limits
from promptdiff.errors import Refusal, Unfinished

CACHE_FORMAT = 1
FILE_NAME = "cache.sqlite"
DAY_S = 86_400

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    key BLOB NOT NULL, slot INTEGER NOT NULL, kind TEXT NOT NULL, created REAL NOT NULL,
    value BLOB NOT NULL, PRIMARY KEY (key, slot)
);
CREATE INDEX IF NOT EXISTS entries_by_age ON entries (created);
CREATE TABLE IF NOT EXISTS spend (day TEXT PRIMARY KEY, usd REAL NOT NULL);
PRAGMA user_version = {CACHE_FORMAT};
COMMIT;
"""

_DROP_OLDEST = """
DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY created LIMIT 20)
"""

EntryKind = Literal["sample", "call", "grade", "report", "mark"]
T = TypeVar("T")


class Retention(NamedTuple):
    days: float = 30
    megabytes: float = 1024

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Retention":
        usual = cls()
        return cls(
            _number(environment, "PROMPTDIFF_CACHE_DAYS", usual.days),
            _number(environment, "PROMPTDIFF_CACHE_MB", usual.megabytes),
        )

    @property
    def oldest(self) -> float:
        return time.time() - self.days * DAY_S


def _number(environment: Mapping[str, str], name: str, usual: float) -> float:
    with suppress(ValueError):
        if (number := float(environment.get(name) or usual)) > 0:
            return number
    raise Refusal(f"{name} must be a number above 0.")


class CacheStats(Struct, rename="camel"):
    path: str
    samples: int
    bytes: int
    spent_today_usd: float


class Cache:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, nothing outlasts the process."""
        self.folder = folder
        self._path = folder / FILE_NAME if folder else None
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def get(self, key: bytes, slot: int = 0, oldest: float = 0) -> bytes | None:
        query = "SELECT value FROM entries WHERE key = ? AND slot = ? AND created > ?"
        row = self._use(lambda db: db.execute(query, (key, slot, oldest)).fetchone())
        return row[0] if row else None

    def put(self, kind: EntryKind, key: bytes, slot: int, value: bytes) -> None:
        row = (key, slot, kind, time.time(), value)
        self._use(lambda db: db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", row))

    def forget(self, keys: Iterable[bytes]) -> None:
        rows = [(key,) for key in keys]
        self._use(lambda db: db.executemany("DELETE FROM entries WHERE key = ?", rows))

    def record_spend(self, usd: float) -> None:
        query = "INSERT INTO spend VALUES (?, ?) ON CONFLICT (day) DO UPDATE SET usd = usd + ?"
        self._use(lambda db: db.execute(query, (_today(), usd, usd)))

    def stats(self) -> CacheStats:
        def read(db: sqlite3.Connection) -> CacheStats:
            (samples,) = db.execute("SELECT count(*) FROM entries WHERE kind = 'sample'").fetchone()
            (spent,) = db.execute(
                "SELECT total(usd) FROM spend WHERE day = ?", (_today(),)
            ).fetchone()
            return CacheStats(str(self._path), samples, _size(db), spent)

        self.reopen_if_replaced()
        return self._use(read)

    def prune(self, retention: Retention) -> int:
        """Drops what has expired, then the oldest until the rest fits. Returns how many."""

        def drop(db: sqlite3.Connection) -> int:
            dropped = db.execute(
                "DELETE FROM entries WHERE created <= ?", (retention.oldest,)
            ).rowcount
            while _size(db) > retention.megabytes * limits.MEBIBYTE:
                if not (more := db.execute(_DROP_OLDEST).rowcount):
                    break
                dropped += more
            if dropped:
                _give_back_space(db)
            return dropped

        return self._use(drop)

    def clear(self) -> int:
        dropped = self._use(lambda db: db.execute("DELETE FROM entries").rowcount)
        self._use(_give_back_space)
        return dropped

    def reopen_if_replaced(self) -> None:
        """Without this, the daemon would keep writing to a cache file that was deleted."""
        if self._path and self._connection:
            try:
                status = self._path.stat()
                same = status.st_ino == self._inode
            except OSError:
                same = False
            if not same:
                self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _use(self, action: Callable[[sqlite3.Connection], T]) -> T:
        try:
            try:
                return action(self._connection or self._open())
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                    raise
                self._set_aside()
                return action(self._open())
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise Unfinished(
                f"The cache at {self._path} cannot be used: {error}. "
                "Fix that, or set PROMPTDIFF_HOME to a folder that you can write to."
            ) from None

    def _open(self) -> sqlite3.Connection:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():
                self._path.touch(0o600)
            self._inode = self._path.stat().st_ino
        db = sqlite3.connect(self._path or ":memory:", timeout=30, isolation_level=None)
        self._connection = db
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > CACHE_FORMAT:
            self.close()
            raise Refusal(
                f"The cache at {self._path} was written by a later promptdiff. "
                "Upgrade this one, or give it a PROMPTDIFF_HOME of its own."
            )
        if not version:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            _switch_to_wal(db)
            db.executescript(_SCHEMA)
        db.execute("PRAGMA synchronous = NORMAL")
        return db

    def _set_aside(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.replace(f"{self._path}{suffix}", f"{self._path}.corrupt{suffix}")


def _switch_to_wal(db: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock. Whoever holds it is making the same switch."""
    try:
        db.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise


def _size(db: sqlite3.Connection) -> int:
    pages, free, size = (
        int(db.execute(f"PRAGMA {name}").fetchone()[0])
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size


def _give_back_space(db: sqlite3.Connection) -> None:
    db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")


def _today() -> str:
    return time.strftime("%Y-%m-%d")

import sqlite3
import time

import pytest

from promptdiff.cache import DAY_S, Cache, Retention
from promptdiff.errors import Refusal, Unfinished
from tests.support.evaluations import evaluate


def test_expired_samples_are_drawn_again(folder, monkeypatch):
    evaluate(folder)
    later = time.time() + 31 * DAY_S
    monkeypatch.setattr(time, "time", lambda: later)
    monkeypatch.setenv("PROMPTDIFF_CACHE_DAYS", "40")
    assert evaluate(folder).calls == 0
    monkeypatch.delenv("PROMPTDIFF_CACHE_DAYS")
    assert evaluate(folder).calls == 30


def test_the_size_cap_drops_the_oldest_and_shrinks_the_file(tmp_path):
    cache = Cache(tmp_path)
    for slot in range(300):
        cache.put("sample", b"key", slot, bytes(10_000))
    cache.prune(Retention(megabytes=1))
    assert (cache.get(b"key", 0), cache.get(b"key", 299)) == (None, bytes(10_000))
    assert 0.5 * 2**20 < (tmp_path / "cache.sqlite").stat().st_size <= 2**20


def test_the_commands_report_prune_and_clear(folder, monkeypatch):
    evaluate(folder, pricing={"scripted": {"input": 1000, "output": 0}})
    stats = folder.promptdiff("cache", "prune", "--json").json
    assert (stats["samples"], stats["spentTodayUsd"]) == (30, pytest.approx(0.3))
    assert folder.promptdiff("cache", "clear", "--json").json["samples"] == 0
    monkeypatch.setenv("PROMPTDIFF_CACHE_MB", "lots")
    assert (
        "PROMPTDIFF_CACHE_MB must be a number" in folder.promptdiff("cache", "prune", code=2).text
    )


def test_a_cache_of_a_later_format_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "cache.sqlite").execute("PRAGMA user_version = 2")
    with pytest.raises(Refusal, match="later promptdiff"):
        Cache(tmp_path).clear()


def test_a_place_that_cannot_hold_a_cache_is_named(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(Unfinished, match="PROMPTDIFF_HOME"):
        Cache(tmp_path / "file").stats()

"""`v1/later/` has what was added to version 1: optional receipt keys, an application's calls."""

import json
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing

import msgspec
import pytest

from promptdiff import locations
from promptdiff.engine.gateway.session import StoredCall
from promptdiff.engine.sampling.cache_keys import Sample
from promptdiff.receipts import receipt as receipts
from tests.stored.test_version_1 import STORED, assert_kept
from tests.support.commands import promptdiff
from tests.support.project import Project

LATER = STORED / "later"


@pytest.fixture
def stored(tmp_path, model, monkeypatch):
    project = Project.create(tmp_path / "later", model)
    project.git("fast-import", "--quiet", input=(LATER / "repository.fast-import").read_text())
    project.git("checkout", "-q", "main")
    locations.cache_folder().mkdir(parents=True)
    shutil.copy(LATER / "cache.sqlite", locations.cache_folder())
    monkeypatch.setenv("PROMPTDIFF_CACHE_DAYS", "100000")
    # A call's key holds its URL, so that is a fixed host and the endpoint is the proxy.
    monkeypatch.setenv("OPENAI_BASE_URL", "http://model.invalid/v1")
    monkeypatch.setenv("http_proxy", model.url.removesuffix("/v1"))
    return project


def receipt_lines():
    files = (*STORED.rglob("*.fast-import"), *STORED.glob("*.jsonl"))
    lines = (line for file in files for line in file.read_bytes().splitlines())
    return {line for line in lines if line.startswith(b'{"version":1,"at":')}


def test_every_stored_receipt_opens_whole_and_together_they_have_every_key():
    seen = defaultdict(set)

    def note(value):
        if isinstance(value, receipts.Record):
            seen[type(value)] |= msgspec.to_builtins(value).keys()
            value = msgspec.structs.astuple(value)
        if isinstance(value, tuple | list | dict):
            for each in value.values() if isinstance(value, dict) else value:
                note(each)

    for line in receipt_lines():
        receipt = receipts.parse_receipt(line)
        assert json.loads(msgspec.json.encode(receipt)) == json.loads(line)
        assert receipt.as_result().receipt == receipt.id
        note(receipt)
    missing = {
        f"{record.__name__}.{key}"
        for record in receipts.Record.__subclasses__()
        for key in set(record.__struct_encode_fields__) - seen[record]
    }
    assert missing == set(), "add a file that has these keys"


def test_each_call_and_sample_in_the_cache_opens_whole(stored):
    with closing(sqlite3.connect(locations.cache_folder() / "cache.sqlite")) as cache:
        entries = cache.execute("SELECT kind, value FROM entries").fetchall()
    opened = defaultdict(list)
    for kind, value in entries:
        if shape := {"call": StoredCall, "sample": Sample}.get(kind):
            opened[kind].append(entry := msgspec.msgpack.decode(value, type=shape))
            again = msgspec.msgpack.encode(entry)
            assert_kept(msgspec.msgpack.decode(value), msgspec.msgpack.decode(again))
    assert sum(b"The refund is right." in call.wire.body for call in opened["call"]) == 2
    results = [made.result for sample in opened["sample"] for made in sample.reply.tool_calls]
    assert results == ["Paid twice."] * 2


def test_the_report_opens_whole_with_its_outputs_and_traces(stored):
    report = json.loads((LATER / "report.json").read_text())
    assert_kept(report, promptdiff(stored, "show", "HEAD", "--json").json)


@pytest.mark.slow
def test_an_application_that_was_tidied_is_answered_by_its_stored_calls(stored, model):
    stored.edit("# Tidied.", "app/bot.py")
    (suite,) = promptdiff(stored, "--json").json["suites"]
    (output,) = suite["scenarios"][0]["proposed"]["outputs"]
    assert (suite["verdict"], output["text"], model.requests) == (
        "pass",
        "The refund is right.",
        [],
    )

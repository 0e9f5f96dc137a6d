import json
import math
import re

import msgspec
import pytest

from promptdiff.contracts import result as structs
from promptdiff.report.formats import render
from promptdiff.report.json_text import render_json
from tests.support.reports import TRICKY, report_saying, situations


@pytest.mark.parametrize("name", situations())
def test_a_report_reads_back_as_itself(name):
    report = situations()[name]
    assert msgspec.json.decode(render(report, "json"), type=structs.Report) == report


def test_the_keys_are_camel_case_and_versioned():
    document = json.loads(render(situations()["regression"], "json"))
    assert (document["version"], document["cachedCalls"], document["costUsd"]) == (1, 50, 0.08)
    (suite,) = document["suites"]
    assert suite["scenarios"][-1]["proposed"]["totalRuns"] == 20
    assert suite["metrics"]["task_success"]["interval"] == {"low": -0.1, "high": -0.02}


@pytest.mark.parametrize("kind", TRICKY)
def test_text_keeps_its_exact_value(kind):
    document = json.loads(render(report_saying(TRICKY[kind]), "json").encode())
    assert document["suites"][0]["scenarios"][0]["proposed"]["outputs"][0]["text"] == TRICKY[kind]


def test_a_number_that_json_lacks_is_null():
    assert json.loads(render_json([math.nan, -math.inf, "NaN"])) == [None, None, "NaN"]


def test_the_manual_names_every_key(pytestconfig):
    pages = (pytestconfig.rootpath / f"docs/{name}.md" for name in ("reports", "history"))
    manual = "".join(page.read_text() for page in pages)
    keys = {
        key
        for struct in vars(structs).values()
        if hasattr(struct, "__struct_fields__") and struct.__module__ == structs.__name__
        for key in struct.__struct_encode_fields__
    }
    assert "totalRuns" in keys
    assert keys - set(re.findall(r"`(\w+)`", manual)) == {"samples"}  # a probe's, never printed

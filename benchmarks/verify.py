"""Times `verify` with 10,000 receipts, 50,000 files and 50 suites."""

import hashlib
import tempfile
from pathlib import Path

import msgspec

from benchmarks.workbench import Endpoint, Scratch, row
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository
from promptdiff.receipts.ledger import Ledger

RECEIPTS = 10_000


def add_receipts(scratch: Scratch) -> None:
    """Copies of the one real receipt, each for another arm."""
    ledger = Ledger(Objects(Repository(str(scratch.folder))))
    (real,) = ledger.every_receipt()
    digests = (hashlib.sha1(str(number).encode()).hexdigest() for number in range(RECEIPTS - 1))
    copies = (msgspec.structs.replace(real, proposed_digest=each).sealed() for each in digests)
    ledger.notes.add({copy.proposed_digest: {msgspec.json.encode(copy)} for copy in copies})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, endpoint = Scratch(Path(folder)), Endpoint()
        scratch.add_files(50_000)
        for number in range(50):
            scratch.add_suite(f"suite{number}", endpoint.url, 10)
        scratch.write(".gitattributes", "prompts/*.md promptdiff\n")
        scratch.commit()
        scratch.run("git", "clone", "-q", "--bare", ".", "../remote.git")
        scratch.run("git", "remote", "add", "-f", "-m", "main", "origin", "../remote.git")
        scratch.write("prompts/suite7.md", "Edited.")
        scratch.run("promptdiff", "--no-daemon")
        scratch.commit()
        add_receipts(scratch)
        scratch.run("git", "gc", "-q")
        assert "Receipt" in scratch.run("git", "promptdiff", "verify")
        seconds = scratch.seconds("git", "promptdiff", "verify", repeats=9)
        row("`verify`, 10,000 receipts, 50,000 files, 50 suites", "", seconds, "s", 1)


if __name__ == "__main__":
    main()

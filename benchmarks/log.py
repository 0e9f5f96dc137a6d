"""How `log` grows with suites, and how soon it starts to print with 5,000 commits."""

import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.workbench import Scratch, row

PAGE_LINES = 40


def repository(folder: Path, suites: int, edits: int) -> Scratch:
    """A commit adds each suite, and then each edits one prompt, the suites taking turns."""
    scratch, commits = Scratch(folder), []
    for number in range(suites):
        scratch.add_suite(f"suite{number}", "http://127.0.0.1:9/v1", 10)
        paths = (f"prompts/suite{number}{suffix}" for suffix in (".md", ".promptdiff.yaml"))
        commits.append({path: (scratch.folder / path).read_text() for path in paths})
    commits += [{f"prompts/suite{n % suites}.md": f"Edit {n}."} for n in range(edits)]
    stream = "".join(
        f"commit refs/heads/main\ncommitter B <b@example.invalid> {number} +0000\ndata 4\nEdit\n"
        + "".join(f"M 644 inline {p}\ndata {len(text)}\n{text}\n" for p, text in files.items())
        for number, files in enumerate(commits)
    )
    options = {"cwd": scratch.folder, "env": scratch.environment, "check": True}
    subprocess.run(["git", "fast-import", "--quiet"], input=stream.encode(), **options)
    return scratch


def cpu_seconds(scratch: Scratch, entries: int) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    assert scratch.run("promptdiff", "log").count("no receipt") == entries
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def first_page_seconds(scratch: Scratch) -> float:
    start = time.perf_counter()
    options = {"cwd": scratch.folder, "env": scratch.environment, "stdout": subprocess.PIPE}
    with subprocess.Popen(["promptdiff", "log"], **options) as log:
        assert all(log.stdout.readline() for _ in range(PAGE_LINES))
        log.kill()
        return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = {n: repository(folder / f"suites{n}", n, 5 * n) for n in (20, 200)}
        few, many = (min(cpu_seconds(each, 6 * n) for _ in range(3)) for n, each in sizes.items())
        row("`log`: 200 suites, 6 commits each", f"{many:.1f} cpu-s", many / few, "× 20 suites", 10)
        lengths = [repository(folder / f"commits{n}", 1, n) for n in (50, 5000)]
        turns = [[first_page_seconds(each) for each in lengths] for _ in range(7)]
        short, long = map(statistics.median, zip(*turns, strict=True))
        row("`log`: the first page of 5,000 commits", f"{long:.2f} s", long / short, "× 50", 2)


if __name__ == "__main__":
    main()

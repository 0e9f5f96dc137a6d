import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from promptdiff.git.notes import Notes
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository

WRITER = """
import sys
from promptdiff.git.notes import Notes
from promptdiff.git.objects import Objects
from promptdiff.git.repository import Repository

notes = Notes(Objects(Repository()))
print(flush=True)
sys.stdin.read()
for number in range(3):
    notes.add({str(number) * 40: {f"{sys.argv[1]}-{number}".encode()}})
"""


def notes_of(project):
    return Notes(Objects(Repository(str(project.path))))


def key(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


@pytest.mark.slow
def test_sixteen_writers_racing_to_create_the_ref_lose_nothing(project):
    writers = [project.start(sys.executable, "-c", WRITER, str(n), stdin=-1) for n in range(16)]
    for writer in writers:
        writer.stdout.readline()
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(lambda writer: writer.communicate()[1], writers)) == {""}
    assert len(notes_of(project).every_line()) == 48
    assert len(project.git("notes", "--ref", "promptdiff", "show", "1" * 40).stdout.split()) == 16


def test_git_and_promptdiff_each_read_the_layout_of_the_other(project):
    git_notes = ("notes", "--ref", "promptdiff")
    notes_of(project).add({key(1): {b"ours"}})
    project.git(*git_notes, "append", "-m", "by git", key(1))
    notes_of(project).add({key(1): {b"again"}, **{key(n): {b"filler"} for n in range(2, 600)}})
    project.git(*git_notes, "add", "-m", "last", key(0))
    assert notes_of(project).lines(key(1)) == {b"ours", b"by git", b"again"}
    assert project.git(*git_notes, "show", key(1)).stdout == "again\nby git\nours\n"
    assert len(project.git(*git_notes, "list").stdout.splitlines()) == 600


@pytest.mark.slow
def test_clones_that_sync_against_each_other_lose_nothing(project, remote):
    clones = [project, project.clone(remote, "other", hooks=False)]
    settings = [clone.read(".git/config") for clone in clones]

    def work(clone):
        for number in range(4):
            notes_of(clone).add({key(number): {f"{clone.path.name}-{number}".encode()}})
            clone.promptdiff("sync")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, clones))
    for clone in clones:
        clone.promptdiff("sync")
        assert len(notes_of(clone).every_line()) == 8
        assert "promptdiff-fetched" not in clone.git("for-each-ref").stdout
    assert [clone.read(".git/config") for clone in clones] == settings


def test_a_line_that_the_remote_dropped_comes_back(project, remote):
    notes_of(project).add({key(1): {b"a failure"}})
    project.promptdiff("sync")
    remote.git("notes", "--ref", "promptdiff", "remove", key(1))
    project.promptdiff("sync")
    assert notes_of(remote).lines(key(1)) == {b"a failure"}


def test_sync_names_a_remote_that_is_not_there(project, tmp_path):
    assert "There is no remote" in project.promptdiff("sync", code=2).text
    assert "cannot be fetched" in project.promptdiff("sync", str(tmp_path / "gone"), code=3).text

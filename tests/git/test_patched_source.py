from promptdiff.git.patched_source import PatchedSource
from tests.support.probing import sides_of


def test_a_patched_folder_has_the_id_that_it_would_have_in_a_commit(project):
    project.write("skill/a.md", "a")
    project.write("skill/gone.md", "b")
    project.save()
    files = {"skill/a.md": b"new", "skill/a/b.md": b"deep", "skill/gone.md": None}
    patched = PatchedSource(sides_of(project).baseline.suites.source, files)
    project.write("skill/a.md", "new")
    project.write("skill/a/b.md", "deep")
    project.git("rm", "skill/gone.md")
    project.save()
    real = sides_of(project).baseline.suites.source
    assert patched.pack("skill", bytes.hex) == real.pack("skill", bytes.hex)
    assert patched.paths() == real.paths()

"""The `promptdiff` git attribute, which marks the files that must have a suite."""

import os
import posixpath
import tempfile

from promptdiff.changes.tracked_suites import Suites
from promptdiff.contracts.folders import is_content
from promptdiff.git.repository import join_paths, split_paths
from promptdiff.git.snapshots import PLAIN_INDEX
from promptdiff.git.tree_source import TreeSource

ATTRIBUTE = "promptdiff"


def uses_attribute(source: TreeSource) -> bool:
    blobs = (source.objects.blob(blob) for blob in _attribute_files(source).values())
    if any(ATTRIBUTE.encode() in blob for blob in blobs):
        return True
    private = os.path.join(os.path.dirname(source.objects.repository.objects), "info/attributes")
    return os.path.exists(private)


def unclaimed(suites: Suites) -> list[str]:
    """One message for each marked file that belongs to no arm."""
    source = suites.source
    if not uses_attribute(source):
        return []
    claimed = {path for suite in suites.all for path in suite.arm_inputs}
    return [
        f"{path} has the git attribute {ATTRIBUTE}, but no suite tests it. "
        "Write one with `git promptdiff init`."
        for path in _marked(source)
        if not any(up in claimed for up in _with_parents(path))
    ]


def _marked(source: TreeSource) -> list[str]:
    """Before git 2.40, attributes cannot be read from a tree, only from an index."""
    run = source.objects.repository.run
    paths = [path for path in source.paths() if _could_be_a_prompt(posixpath.basename(path))]
    entries = [f"100644 {blob}\t{path}" for path, blob in _attribute_files(source).items()]
    with tempfile.TemporaryDirectory() as folder:
        environment = {**source.objects.environment, "GIT_INDEX_FILE": f"{folder}/index"}
        plain = (*PLAIN_INDEX, "-c", "core.sparseCheckout=false")
        fill = ("update-index", "-z", "--index-info")
        run(*plain, *fill, stdin=join_paths(entries), environment=environment)
        ask = ("check-attr", "--cached", "-z", "--stdin", ATTRIBUTE)
        fields = split_paths(run(*plain, *ask, stdin=join_paths(paths), environment=environment))
    states = zip(fields[::3], fields[2::3], strict=True)
    return [path for path, state in states if state not in ("unspecified", "unset", "false")]


def _could_be_a_prompt(name: str) -> bool:
    return is_content(name) and name != ".gitattributes"


def _attribute_files(source: TreeSource) -> dict[str, str]:
    paths = (path for path in source.paths() if path.endswith(".gitattributes"))
    return {path: stamp[1] for path in paths if (stamp := source.stamp(path))}


def _with_parents(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[:depth]) for depth in range(len(names) + 1)]

"""Has git write the patch from a tree to versions of its files that no revision holds."""

from collections.abc import Mapping

from promptdiff.contracts.folders import FILE_MODE
from promptdiff.git.snapshots import IndexCopy
from promptdiff.git.tree_source import TreeSource


def patch_to(source: TreeSource, files: Mapping[str, bytes | None]) -> bytes:
    """None deletes a file. Nothing is written to the repository."""
    if not files:
        return b""
    index = IndexCopy(source.objects)
    index.run("read-tree", source.tree)
    for path, data in files.items():
        if data is None:
            index.run("update-index", "--force-remove", "--", path)
            continue
        blob = index.run("hash-object", "-w", "--stdin", stdin=data).decode().strip()
        mode = entry.mode if (entry := source.find(path)) else FILE_MODE
        index.run("update-index", "--add", "--cacheinfo", f"{mode:o}", blob, path)
    return index.run("diff-tree", "-p", "--binary", source.tree, index.tree())

"""A git tree with some of its files replaced, in memory."""

from collections.abc import Mapping

from promptdiff.contracts.folders import FILE_MODE
from promptdiff.git.objects import digest
from promptdiff.git.tree_source import TREE_MODE, Entry, TreeSource


class PatchedSource(TreeSource):
    """Files and folders get the ids that they would have in a commit, so they share its samples."""

    def __init__(self, source: TreeSource, files: Mapping[str, bytes | None]) -> None:
        """`files` are by real path. None takes a file out."""
        super().__init__(source.objects, source.tree)
        self._source, self._files = source, files
        self._listings = dict(source._listings)  # the source may be patched too
        self._blobs = {digest(data): data for data in files.values() if data is not None}
        self.tree = self._patched(source.tree, files)

    def paths(self) -> list[str]:
        paths = {*self._source.paths(), *self._files}
        return sorted(path for path in paths if self._files.get(path, b"") is not None)

    def _entry(self, tree: str, name: str) -> tuple[int, str] | None:
        listing = self._listings.get(tree)
        return super()._entry(tree, name) if listing is None else listing.get(name)

    def _data(self, entry: Entry) -> bytes:
        return self._blobs[entry.id] if entry.id in self._blobs else self._source._data(entry)

    def _patched(self, tree: str | None, files: Mapping[str, bytes | None]) -> str:
        listing = dict(self._listing(tree)) if tree else {}
        folders: dict[str, dict[str, bytes | None]] = {}
        for path, data in files.items():
            name, _, inside = path.partition("/")
            if inside:
                folders.setdefault(name, {})[inside] = data
            elif data is None:
                listing.pop(name, None)
            else:
                mode = listing[name][0] if name in listing else FILE_MODE
                listing[name] = (FILE_MODE if mode == TREE_MODE else mode, digest(data))
        for name, within in folders.items():
            mode, found = listing.get(name, (0, ""))
            listing[name] = (TREE_MODE, self._patched(found if mode == TREE_MODE else None, within))
        # Git sorts a folder as if its name ended in a slash.
        order = sorted(listing, key=lambda name: name + "/" * (listing[name][0] == TREE_MODE))
        listing = {name: listing[name] for name in order}
        patched = digest(ascii(listing).encode())
        self._listings[patched] = listing
        return patched

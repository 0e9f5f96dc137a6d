"""Lays out one side's inputs for a `build` command or an application to run in."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from promptdiff.contracts.folders import EXECUTABLE_MODE, Export, Folder

_PACKAGES = "node_modules"


class Laid(NamedTuple):
    top: Path
    start: Path
    environment: dict[str, str]


def lay_out(
    temporary: Path,
    export: Export,
    folder: Folder,
    blobs: Mapping[str, bytes],
    checkout: str,
    environment: Mapping[str, str],
) -> Laid:
    """`checkout` is the repository's top on disk, which has the installed dependencies."""
    top, view = temporary / "export", temporary / "checkout"
    root, start = top / export.checkout, top / export.start
    start.mkdir(parents=True, exist_ok=True)
    for entry in folder.entries:
        (file := top / entry.path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(blobs[entry.blob])
        file.chmod(0o755 if entry.mode == EXECUTABLE_MODE else 0o644)
    files = [top / entry.path for entry in folder.entries]
    own: dict[Path, Path | None] = {Path(path): None for path in export.left_out}
    own |= {file.relative_to(root): file for file in files if file.is_relative_to(root)}
    _lay_out_view(view, checkout, own)
    for package in export.packages:
        (top / package / "__init__.py").touch()
    _link_packages(root, Path(checkout), {start, *(file.parent for file in files)})
    # Under an editable install, both sides would otherwise import the checkout's package.
    packages = [top / package for package in export.packages]
    roots = [str(each.parent) for each in packages if each.parent not in packages]
    search = os.pathsep.join(filter(None, [*dict.fromkeys(roots), environment.get("PYTHONPATH")]))
    return Laid(top, start, {**environment, "PROMPTDIFF_CHECKOUT": str(view), "PYTHONPATH": search})


def _lay_out_view(view: Path, checkout: str, own: Mapping[Path, Path | None]) -> None:
    """The side's own inputs, and links to all the rest. None stands for a file that it lacks."""
    folders = {Path(), *(parent for path in own for parent in path.parents)}
    for folder in sorted(folders):
        (view / folder).mkdir()
        real = Path(checkout, folder)
        for name in os.listdir(real) if real.is_dir() else ():
            path = folder / name
            # Compiled files could pass for those of the other side's source.
            if path not in own and path not in folders and name != "__pycache__":
                (view / path).symlink_to(real / name)
    for path, file in own.items():
        if file:
            shutil.copy(file, view / path)


def _link_packages(root: Path, checkout: Path, folders: set[Path]) -> None:
    """Node looks in each folder above a file. A workspace's package leads to this side's copy."""
    inside = (up for each in folders for up in (each, *each.parents) if up.is_relative_to(root))
    exported = {(checkout / folder.relative_to(root)).resolve(): folder for folder in inside}
    for real, folder in exported.items():
        if (installed := real / _PACKAGES).is_dir() and not (folder / _PACKAGES).exists():
            for package in (*installed.glob("[!@]*"), *installed.glob("@*/*")):
                (link := folder / package.relative_to(real)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                own = exported.get(package.resolve()) if package.is_symlink() else None
                link.symlink_to(own if own and (own / "package.json").exists() else package)

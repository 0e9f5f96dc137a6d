"""The checkout as one side's build command sees it: its own inputs, and links to all the rest."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path


def lay_out_view(view: Path, checkout: str, own: Mapping[Path, Path | None]) -> None:
    """`own` has, by path from the top, the file to copy there, or None where there is no file."""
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

"""What is known about a named data set, and where its files are looked for."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from aucraft.files import cache_folder


@dataclass(frozen=True)
class Layout:
    """One way in which a set's files lie in a folder."""

    reader: str
    """Its key in `layouts.READERS`."""
    files: tuple[str, ...]
    """Glob patterns that all have to match."""
    folders: tuple[str, ...] = ("",)
    """The names that the folder goes by."""

    def is_in(self, folder: Path) -> bool:
        return all(any(folder.glob(pattern)) for pattern in self.files)


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str
    megabytes: int
    members: str | None = None
    """For an archive, a regular expression for the files to take out of it."""

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2].partition("?")[0]


@dataclass(frozen=True)
class NamedSet:
    name: str
    summary: str
    credit: str
    targets: tuple[str, ...]
    """The columns predicted unless --target names others."""
    family: str
    """The name of its own folder, which the recipes of one data set share."""
    layouts: tuple[Layout, ...]
    recipe: str
    """Its key in `recipes.RECIPES`."""
    rows: int | None
    """How many rows its files hold in the release that the recipe is for."""
    positive: tuple[str, ...] = ("1",)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    download: Download | None = None
    obtain: str = ""
    """Where a user gets the files, if they cannot be downloaded."""
    fold: int = 0
    listed: bool = True
    """False for further folds of a set that is listed already."""

    def status(self) -> Literal["found", "downloadable", "must be supplied"]:
        if self.supplied() or self.supplied_archive():
            return "found"
        if self.download is None:
            return "must be supplied"
        return "found" if self.first_layout([self.cache()]) else "downloadable"

    def supplied(self) -> tuple[Layout, Path] | None:
        """The layout and folder in which the files lie under AUCRAFT_DATA."""
        return self.first_layout(list(self._places()))

    def supplied_archive(self) -> Path | None:
        """The official archive under AUCRAFT_DATA, as copied to a machine that is offline."""
        if self.download is None or self.download.members is None:
            return None
        paths = (place / self.download.file for place in self._places())
        return next((path for path in paths if path.is_file()), None)

    def cache(self) -> Path:
        return cache_folder("datasets") / self.family

    def first_layout(self, places: list[Path]) -> tuple[Layout, Path] | None:
        for layout in self.layouts:
            for folder in (place / name for place in places for name in layout.folders):
                if layout.is_in(folder):
                    return layout, folder
        return None

    def placement(self) -> str:
        """A sentence that says where the files go."""
        layout, root = self.layouts[0], os.environ.get("AUCRAFT_DATA")
        folder = Path(root or "$AUCRAFT_DATA", layout.folders[0])
        start = "Put" if root else "Set AUCRAFT_DATA to a folder of yours, and put"
        return f"{start} {', '.join(layout.files)} in {folder}."

    def _places(self) -> Iterator[Path]:
        if root := os.environ.get("AUCRAFT_DATA"):
            for kind in ("", "molecules", "images"):
                yield Path(root, kind).expanduser()
                yield Path(root, kind, self.family).expanduser()

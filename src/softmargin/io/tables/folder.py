"""A folder for each class, and a file for each text."""

import os
from collections.abc import Iterator
from pathlib import Path

from softmargin.io.streams import blocks_of
from softmargin.io.tables.cells import Part, text_cells
from softmargin.io.tables.decoding import decoded
from softmargin.io.tables.source import Source
from softmargin.models.file.container import MAGIC

BATCH_FILES = 1000
CLUTTER = ("Thumbs.db", "desktop.ini", "__MACOSX")


def read_folder(source: Source) -> Iterator[Part]:
    root = source.path
    if root is None or not root.is_dir():
        raise ValueError(f"{source.name} is not a folder.")
    paths = [path for path in files_in(source, root) if "/" in path or not _is_model(root / path)]
    if not paths:
        raise ValueError(f"{source.name} has no files.")
    if _has_parts(paths):
        source.notes.add(
            "The labels are the top folders, though each holds the same subfolders. If those are "
            "the classes, name one of the top folders instead"
        )
    for start in range(0, len(paths), BATCH_FILES):
        batch = paths[start : start + BATCH_FILES]
        labels = [path.partition("/")[0] if "/" in path else "" for path in batch]
        texts = [_text(source, root / path) for path in batch]
        columns = {"label": labels, "text": texts, "path": batch}
        yield Part({name: text_cells(cells) for name, cells in columns.items()}, batch, "file")


def files_in(source: Source, root: Path) -> list[str]:
    """Their paths from the root, in order."""
    return list(_files(source, root, "", frozenset([root.resolve()])))


def _is_model(path: Path) -> bool:
    """`softmargin train .` leaves one beside the classes' folders."""
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _has_parts(paths: list[str]) -> bool:
    """As train/spam and test/spam are."""
    pairs = {tuple(path.split("/")[:2]) for path in paths if path.count("/") > 1}
    outer, inner = ({pair[level] for pair in pairs} for level in (0, 1))
    return min(len(outer), len(inner)) > 1 and 2 * len(pairs) > (len(outer) + 1) * len(inner)


def _files(source: Source, folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = prefix + entry.name
        if entry.name.startswith(".") or entry.name in CLUTTER:
            source.notes.add("Skipped hidden files", repr(path))
        elif entry.is_file():
            yield path
        elif entry.is_dir() and (real := Path(entry).resolve()) not in above:
            yield from _files(source, real, f"{path}/", above | {real})
        else:
            source.notes.add("Skipped special files, and links that lead to no text", repr(path))


def _text(source: Source, path: Path) -> str:
    text = "".join(decoded(blocks_of(path), str(path), source.options.encoding, source.notes))
    return text.replace("\r\n", "\n")

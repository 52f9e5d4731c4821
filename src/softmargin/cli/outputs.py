"""Before any work, a command's outputs are checked to destroy nothing but older outputs."""

import errno
import os
import re
import stat
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from softmargin.cli.paths import STANDARD
from softmargin.io.tables import RowWriter
from softmargin.models.file.container import MAGIC
from softmargin.system.errors import OptionError
from softmargin.system.files import replacing

HEAD_BYTES = 2**16


class FileKind(NamedTuple):
    name: str
    starts_so: Callable[[bytes], object]  # given the start of a file


MODEL = FileKind("a model", lambda head: head.startswith(MAGIC))
PAGE = FileKind(
    "a report", re.compile(rb"<!DOCTYPE html>.*softmargin report</title>", re.DOTALL).match
)
EXPORT = FileKind("an exported model", re.compile(rb"(svm|solver)_type ").match)


class CsvKind(NamedTuple):
    """A list that a command writes beside its main result."""

    name: str
    columns: tuple[str, ...]

    @property
    def kind(self) -> FileKind:
        return FileKind(self.name, re.compile(",".join(self.columns).encode() + b"\r?\n").match)

    def write(self, path: Path, rows: Sequence[Sequence[Any]]) -> list[str]:
        """Returns notes on the cells that had to be altered."""
        with replacing(path) as file:
            writer = RowWriter(file, self.columns)
            writer.write([[row[at] for row in rows] for at in range(len(self.columns))])
        return writer.notes


class Output(NamedTuple):
    path: Path | None
    kind: FileKind | None = None  # of the files that it may replace


def check_outputs(outputs: Iterable[Output], inputs: Iterable[Path | None]) -> list[str]:
    """Returns what to say, once they are written, of the files that they replace."""
    sources = [path for path in inputs if path]
    read = {_identity(path, descriptor=0) for path in sources} - {None}
    folders = [path.resolve() for path in sources if path.is_dir()]
    written: set[Path] = set()
    replaced = []
    for path, kind in outputs:
        if path and _identity(path, descriptor=1) in read:
            name = "Standard output" if path == STANDARD else str(path)
            raise OptionError(f"{name} is also an input, which writing to it would destroy.")
        if path is None or path == STANDARD:
            continue
        target = path.resolve()
        if target in written:
            raise OptionError(f"{path} is named for two outputs.")
        if any(folder in target.parent.parents for folder in folders):
            raise OptionError(f"{path} lies among the input files.")
        written.add(target)
        _check_writable(path, target)
        if kind and (head := _head_of(path)):
            if not kind.starts_so(head):
                raise OptionError(
                    f"{path} exists, and is not {kind.name}. Name another output, or delete it."
                )
            replaced.append(f"Replaced the older {path}.")
    return replaced


def _head_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _identity(path: Path, descriptor: int) -> tuple[int, int] | None:
    """What links to a regular file share."""
    with suppress(OSError):
        status = os.stat(descriptor if path == STANDARD else path)
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None


def _check_writable(path: Path, target: Path) -> None:
    if path.is_dir():
        code = errno.EISDIR
    elif path.exists():
        code = 0 if os.access(path, os.W_OK) else errno.EACCES
    elif target.parent.is_dir():
        code = 0 if os.access(target.parent, os.W_OK) else errno.EACCES
    else:
        code = errno.ENOENT
    if code:
        raise OSError(code, os.strerror(code), str(path))

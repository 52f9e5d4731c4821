"""Writing a file so that a failure leaves the old one as it was."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedWriter, FileIO
from pathlib import Path
from typing import Any, BinaryIO

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` once the block ends without an error.

    A symbolic link is followed, and an existing file keeps its permissions. A pipe or
    device cannot be replaced, and is written directly. An error in writing names `path`.
    """
    if _is_stream(Path(path)):
        with BufferedWriter(_Output(path, "ab", path)) as stream:
            yield stream
        return

    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = target.with_name(f".softmargin-{secrets.token_hex(8)}.tmp")
    try:
        with BufferedWriter(_Output(draft, "xb", path)) as file:
            with _naming(path), suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            with _naming(path):
                file.flush()
                os.fsync(file.fileno())  # Or a power cut could leave the name without the contents.
        with _naming(path):
            os.replace(draft, target)
        _sync_folder(target.parent)
    finally:
        with suppress(OSError):
            draft.unlink()


def start_syncing(file: BinaryIO, size: int) -> None:
    """Set the disk to work on the last `size` bytes, and do not wait for it."""
    file.flush()
    if sys.platform == "linux":
        with suppress(OSError):  # A pipe has no position.
            # This advice starts the writing, and drops only pages that are on the disk by now.
            os.posix_fadvise(file.fileno(), max(0, file.tell() - size), 0, os.POSIX_FADV_DONTNEED)


class _Output(FileIO):
    """Its errors name `path`. Those of a plain file would name the draft, or nothing."""

    def __init__(self, file: FilePath, mode: str, path: FilePath) -> None:
        self._path = path
        with _naming(path):
            super().__init__(file, mode)

    def write(self, content: Any, /) -> int:
        with _naming(self._path):
            return super().write(content)


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Not every folder can be read, or every file system synced.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _is_stream(path: Path) -> bool:
    # /dev/stdout may lead to a regular file, which the shell holds open.
    folder = Path(os.path.realpath(path.parent))
    is_descriptor = folder in (Path("/dev"), Path(os.path.realpath("/dev/fd")))
    return path.exists() and (is_descriptor or not path.is_file())

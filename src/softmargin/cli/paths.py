"""The paths that a command is given. Before any work, outputs are checked to harm no input."""

import errno
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from softmargin.cli.options import UsageError
from softmargin.io.streams import COMPRESSIONS, File, name_of

STANDARD = Path("-")  # input or output


def input_file(path: Path) -> File:
    return sys.stdin.buffer if path == STANDARD else path


def is_pipe(path: Path) -> bool:
    return path == STANDARD or (path.exists() and not (path.is_file() or path.is_dir()))


def rereadable(path: Path) -> Callable[[], File]:
    """Gives the input from its start. A pipe is kept, or telling its format would use it up."""
    if not is_pipe(path):
        return lambda: path
    file = input_file(path)
    content = path.read_bytes() if file is path else sys.stdin.buffer.read()

    def fresh() -> File:
        stream = io.BytesIO(content)
        stream.name = name_of(file)
        return stream

    return fresh


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    sources = [path for path in inputs if path]
    read = {_identity(path, descriptor=0) for path in sources} - {None}
    folders = [path.resolve() for path in sources if path.is_dir()]
    written: set[Path] = set()
    for path in filter(None, outputs):
        if _identity(path, descriptor=1) in read:
            name = "Standard output" if path == STANDARD else str(path)
            raise UsageError(f"{name} is also an input, which writing to it would destroy.")
        if path == STANDARD:
            continue
        target = path.resolve()
        if target in written:
            raise UsageError(f"{path} is named for two outputs.")
        if any(folder in target.parent.parents for folder in folders):
            raise UsageError(f"{path} lies among the input files.")
        written.add(target)
        _check_writable(path, target)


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


def stem_of(data: Path) -> str:
    """The name without the suffixes of its compression and its format."""
    if is_pipe(data):
        return "data"
    path = Path(os.path.abspath(data))
    if path.suffix.lower() in (compression.suffix for compression in COMPRESSIONS):
        path = path.with_suffix("")
    return (path.name if data.is_dir() else path.stem) or "data"

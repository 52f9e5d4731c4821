"""The paths that a command is given."""

import io
import os
import sys
from pathlib import Path

from softmargin.io.streams import COMPRESSIONS, File, name_of
from softmargin.system.errors import OptionError

STANDARD = Path("-")  # input or output


def require_names(**outputs: Path | None) -> None:
    """For the options whose output cannot go to standard output."""
    for option, path in outputs.items():
        if path == STANDARD:
            raise OptionError(f"--{option} needs a name, and cannot be standard output.")


def input_file(path: Path) -> File:
    return sys.stdin.buffer if path == STANDARD else path


def is_pipe(path: Path) -> bool:
    return path == STANDARD or (path.exists() and not (path.is_file() or path.is_dir()))


def rereadable(path: Path) -> File:
    """A pipe's content is kept, or telling its format would use it up."""
    if not is_pipe(path):
        return path
    stream = io.BytesIO(sys.stdin.buffer.read() if path == STANDARD else path.read_bytes())
    stream.name = name_of(input_file(path))
    return stream


def stem_of(data: Path) -> str:
    """The name without the suffixes of its compression and its format."""
    if is_pipe(data):
        return "data"
    path = Path(os.path.abspath(data))
    if path.suffix.lower() in (compression.suffix for compression in COMPRESSIONS):
        path = path.with_suffix("")
    return (path.name if data.is_dir() else path.stem) or "data"

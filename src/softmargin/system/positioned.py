"""Reading and writing at a given position in a file that threads share."""

import os
import threading
from typing import Any

MAX_BYTES = 1 << 30  # at a time: macOS refuses 2 GiB
_seeking = threading.Lock()  # Windows has only the file's one position.


def read_at(file: Any, target: memoryview, position: int) -> int:
    """Returns how many bytes were read, which may be fewer than fit."""
    if hasattr(os, "preadv"):
        return os.preadv(file.fileno(), [target[:MAX_BYTES]], position)
    with _seeking:
        file.seek(position)
        return int(file.readinto(target))


def write_at(file: Any, content: memoryview, position: int) -> int:
    """Returns how many bytes were written, which may be fewer than all."""
    if hasattr(os, "pwrite"):
        return os.pwrite(file.fileno(), content[:MAX_BYTES], position)
    with _seeking:
        file.seek(position)
        return int(file.write(content))

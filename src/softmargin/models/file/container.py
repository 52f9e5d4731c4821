"""The bytes of a model file: a preamble, a JSON header, the arrays, and their checksums."""

import json
import math
import os
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from softmargin.system.files import replacing, start_syncing
from softmargin.system.positioned import read_at
from softmargin.system.resources import thread_count
from softmargin.system.threads import Pool

MAGIC = b"\x89SMGN\r\n\x1a"
FORMAT_VERSION = 3
# A file has the lowest version that can hold its fields, so that older releases read what they can.
FIELD_VERSIONS = {"hashes": 2, "class_curves": 2}
FIELD_VERSIONS |= dict.fromkeys(("node_labels", "predicts_sparse", "embedding"), 3)
PREAMBLE = struct.Struct("<8sIIQ")  # magic, version, the header's checksum and length
ALIGNMENT = 64
BLOCK = 2**20  # bytes to a checksum: few enough to be checked while they are in the cache
CHECKSUM = np.dtype("<u4")
MAX_THREADS = 8  # which use up the memory's bandwidth
DTYPES = re.compile(
    r"\|[biu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,7}|<[Mm]8(\[([1-9]\d{0,8})?([YMWDhms]|[munpfa]s)\])?"
)
FOREIGN_FILES = {
    rb"\x80[\x02-\x05]": "a pickle or joblib file, which could run any code if it were loaded",
    rb"PK\x03\x04": "a zip archive",
    rb"\x1f\x8b|\x78[\x01\x5e\x9c\xda]|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": "a compressed file",
    rb"\x93NUMPY": "a NumPy array",
    rb"svm_type": "a LIBSVM model",
    rb"solver_type": "a LIBLINEAR model",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the model with `git lfs pull`",
    rb"\x89SMGN": "one that was copied as text, which damaged it",
    rb"\Z": "empty",
    rb"[\t-~]+\Z": "a text file",
}

Fields = dict[str, Any]  # JSON values, and arrays at any depth
Bytes = NDArray[np.uint8]
Test = Callable[[NDArray[Any]], Any]


def write_container(
    path: str | os.PathLike[str], fields: Fields, check: Callable[[], object] = lambda: None
) -> None:
    """`check` runs while the disk is at work. If it raises, an existing file stays as it was."""
    contents: list[Bytes] = []
    end = 0

    def describe(array: NDArray[Any] | np.generic) -> Any:
        nonlocal end
        if isinstance(array, np.generic):
            return array.item()
        array = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
        contents.append(array.reshape(-1).view(np.uint8))
        offset, end = end, end + _aligned(array.nbytes)
        return {"array": array.dtype.str, "shape": array.shape, "offset": offset}

    header = json.dumps(fields, default=describe, allow_nan=False).encode()
    header = header.ljust(_aligned(PREAMBLE.size + len(header)) - PREAMBLE.size)
    checksums = []
    with replacing(path) as file:
        file.write(PREAMBLE.pack(MAGIC, version_of(fields), crc32(header), len(header)) + header)
        for content in contents:
            for at in _starts(len(content)):
                block = content[at : at + BLOCK]
                checksums.append(crc32(_padding(block), crc32(block.data)))
                file.write(block.data)
                file.write(_padding(block))
                if len(block) == BLOCK:
                    start_syncing(file, BLOCK)
        file.write(np.array(checksums, CHECKSUM).data)
        start_syncing(file, BLOCK)
        check()


def version_of(value: Any) -> int:
    """The lowest format version that can hold a part of a header."""
    if isinstance(value, dict):
        return max(
            [*(FIELD_VERSIONS.get(name, 1) for name in value), version_of([*value.values()])]
        )
    return max(map(version_of, value), default=1) if isinstance(value, list) else 1


class Container:
    """An open model file. Its `fields` have a `StoredArray` in the place of each array."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.name = name
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        header = self._read_header()
        self._start = self._end = PREAMBLE.size + len(header)  # of the arrays
        self._blocks = 0
        try:
            self.fields = json.loads(header.decode(), object_hook=self._place_array)
        except (ValueError, TypeError, RecursionError) as error:
            raise self._damage(f"its header is malformed ({error})") from None
        size = self._end + self._blocks * CHECKSUM.itemsize
        self._require_size(size)
        if self._size > size:
            raise self._damage(f"it has {self._size:,} bytes, but should end after {size:,}")
        file.seek(self._end)
        self._checksums = np.frombuffer(file.read(), CHECKSUM).tolist()

    def read(self, stored: StoredArray, test: Test | None) -> NDArray[Any] | None:
        """Copy an array into memory, or give None if a block of it fails the test."""
        count = math.prod(stored.shape)
        content = _allocate(_aligned(count * stored.dtype.itemsize))
        array = content[: count * stored.dtype.itemsize].view(stored.dtype)

        def fill(at: int) -> bool:
            block = content[at : at + BLOCK]
            size = read_at(self._file, block.data, stored.position + at)
            if size != len(block) or crc32(block.data) != checksums[at // BLOCK]:
                raise self._damage(f"the checksum fails from byte {stored.position + at:,}")
            items = slice(at // array.itemsize, (at + BLOCK) // array.itemsize)
            return test is None or array[items].size == 0 or bool(test(array[items]))

        starts = _starts(len(content))
        checksums = self._checksums[stored.first_block : stored.first_block + len(starts)]
        return array.reshape(stored.shape) if all(map_blocks(fill, starts)) else None

    def _read_header(self) -> bytes:
        preamble = self._file.read(PREAMBLE.size)
        if not preamble or not MAGIC.startswith(preamble[: len(MAGIC)]):
            guesses = (what for start, what in FOREIGN_FILES.items() if re.match(start, preamble))
            what = next(guesses, "some other kind of file")
            raise ValueError(f"{self.name} is not a softmargin model file. It is {what}.")
        self._require_size(PREAMBLE.size)
        _, version, checksum, length = PREAMBLE.unpack(preamble)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.name} has format version {version}, but this release reads only up to "
                f"{FORMAT_VERSION}. Upgrade softmargin."
            )
        if version == 0:
            raise self._damage("its format version is 0")
        self._require_size(PREAMBLE.size + length)
        header = self._file.read(length)
        if crc32(header) != checksum:
            raise self._damage("the header's checksum fails")
        return header

    def _place_array(self, fields: Fields) -> Fields | StoredArray:
        if "array" not in fields:
            return fields
        dtype, shape = fields["array"], fields.get("shape")
        if not isinstance(dtype, str) or not DTYPES.fullmatch(dtype):
            raise ValueError(f"an array has the type {dtype!r:.50}")
        if not (
            isinstance(shape, list)
            and len(shape) in (1, 2)
            and all(type(length) is int and 0 <= length < 2**48 for length in shape)
        ):
            raise ValueError(f"an array has the shape {shape!r:.50}")
        if fields.get("offset") != self._end - self._start:
            raise ValueError("an array does not start where the one before it ends")
        stored = StoredArray(self, np.dtype(dtype), tuple(shape), self._end, self._blocks)
        size = _aligned(math.prod(shape) * stored.dtype.itemsize)
        self._end += size
        self._blocks += -(-size // BLOCK)
        return stored

    def _require_size(self, size: int) -> None:
        if self._size < size:
            raise self._damage(f"it is truncated, with {self._size:,} bytes of at least {size:,}")

    def _damage(self, problem: str) -> ValueError:
        return ValueError(f"{self.name} is damaged: {problem}.")


@dataclass(frozen=True, repr=False)
class StoredArray:
    container: Container
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    position: int
    first_block: int

    def __repr__(self) -> str:
        return "an array"


def map_blocks(function: Callable[[int], Any], starts: range) -> Iterator[Any]:
    """Call a function on the start of each block, with a run of blocks for each thread."""
    threads = min(_threads(), len(starts) // 4) if len(starts) >= 8 else 1
    if threads < 2:
        yield from map(function, starts)
        return
    step = -(-len(starts) // threads)
    runs = [starts[at : at + step] for at in range(0, len(starts), step)]
    with Pool(threads) as pool:
        for results in pool.map(lambda run: list(map(function, run)), runs):
            yield from results


def _threads() -> int:
    return min(thread_count(None), MAX_THREADS)


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT


def _padding(content: Bytes) -> bytes:
    return bytes(-len(content) % ALIGNMENT)


def _starts(size: int) -> range:
    return range(0, size, BLOCK)


def _allocate(size: int) -> Bytes:
    """Memory that starts on a cache line, as the core's own does."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size]

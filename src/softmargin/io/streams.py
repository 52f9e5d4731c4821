"""Bytes to and from paths, pipes and compressed files, a block at a time."""

import bz2
import lzma
import os
import zlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from io import TextIOBase
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from softmargin.system.files import replacing
from softmargin.system.threads import Pool

File = str | os.PathLike[str] | IO[bytes]

BLOCK_BYTES = 1 << 20
LONGEST_LINE = 1 << 30
WRITE_BYTES = 1 << 18  # xz does not hear Ctrl-C during a call, and takes a second a megabyte.
GZIP_BITS = 31  # zlib's code for a gzip header and the largest window.


class Compression(NamedTuple):
    suffix: str
    signature: bytes
    decompressor: Callable[[], Any]
    compressor: Callable[[], Any]


class _GzipDecompressor:
    """zlib's, with the interface of the other two."""

    def __init__(self) -> None:
        self.inflater = zlib.decompressobj(wbits=GZIP_BITS)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        block = self.inflater.decompress(self.inflater.unconsumed_tail + data, max_length)
        self.eof, self.unused_data = self.inflater.eof, self.inflater.unused_data
        self.needs_input = len(block) < max_length
        return block


COMPRESSIONS = (
    # zlib writes no name or time in the header, so equal data make equal files.
    Compression(".gz", b"\x1f\x8b", _GzipDecompressor, partial(zlib.compressobj, wbits=GZIP_BITS)),
    Compression(".bz2", b"BZh", bz2.BZ2Decompressor, bz2.BZ2Compressor),
    Compression(".xz", b"\xfd7zXZ\0", lzma.LZMADecompressor, lzma.LZMACompressor),
)
SIGNATURE_BYTES = max(len(compression.signature) for compression in COMPRESSIONS)


def name_of(file: File) -> str:
    """What messages call a file."""
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "<stream>"


def in_whole_lines(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """The same bytes, in blocks that end where a line does. The last may be empty."""
    unfinished = bytearray()
    for block in blocks:
        # A CR in the last byte may be half of a CRLF.
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end or unfinished.endswith(b"\r"):
            yield b"".join([unfinished, memoryview(block)[:end]])
            unfinished.clear()
        unfinished += block[end:]
        # A line is held whole, and a kilobyte of bzip2 can stand for gigabytes of one.
        if len(unfinished) > LONGEST_LINE + len(b"\r"):
            raise ValueError(f"{name} has a line that is over 1 GiB long.")
    yield bytes(unfinished)


def blocks_of(file: File) -> Generator[bytes]:
    """A file's content, decompressed if it starts as a compressed file does."""
    with ExitStack() as stack:
        stream: Any = file
        if isinstance(file, str | os.PathLike):
            stream = stack.enter_context(open(file, "rb"))
        head = stream.read(max(BLOCK_BYTES, SIGNATURE_BYTES)) if hasattr(stream, "read") else None
        if not isinstance(head, bytes):
            raise TypeError(f"Expected a path or a file opened in binary mode, not {file!r}.")
        blocks: Iterator[bytes] = chain([head], iter(partial(stream.read, BLOCK_BYTES), b""))
        for compression in COMPRESSIONS:
            if head.startswith(compression.signature):
                blocks = _decompressed(blocks, compression)
        try:
            yield from filter(None, blocks)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if getattr(error, "errno", None):  # The system failed, not the decompressor.
                raise
            raise ValueError(f"{name_of(file)} is truncated or damaged: {error}") from None


def _decompressed(blocks: Iterator[bytes], compression: Compression) -> Iterator[bytes]:
    """Stream after stream. bz2.open and lzma.open take a damaged later one for the file's end."""
    for data in blocks:
        while data := data.lstrip(b"\0"):  # Zeros may pad a stream.
            decompressor = compression.decompressor()
            yield decompressor.decompress(data, BLOCK_BYTES)
            while not decompressor.eof:
                more = next(blocks, None) if decompressor.needs_input else b""
                if more is None:
                    raise EOFError("it ends in the middle of a stream")
                yield decompressor.decompress(more, BLOCK_BYTES)
            data = decompressor.unused_data


def write_blocks(blocks: Iterable[bytes], file: File) -> None:
    """A path is replaced atomically, and compressed as its suffix says. A stream is left open."""
    with ExitStack() as stack:
        stream: Any = file
        if isinstance(file, str | os.PathLike):
            stream = stack.enter_context(replacing(file))
            for compression in COMPRESSIONS:
                if Path(file).suffix.lower() == compression.suffix:
                    blocks = _compressed(blocks, compression.compressor())
        elif isinstance(stream, TextIOBase):
            raise TypeError(f"Expected a path or a file opened in binary mode, not {file!r}.")
        for block in blocks:
            rest = memoryview(block)
            while rest:  # An unbuffered stream may take only a part.
                rest = rest[stream.write(rest[:WRITE_BYTES]) or WRITE_BYTES :]


def _compressed(blocks: Iterable[bytes], compressor: Any) -> Iterator[bytes]:
    for block in blocks:
        for at in range(0, len(block), WRITE_BYTES):
            yield compressor.compress(block[at : at + WRITE_BYTES])
    yield compressor.flush()


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result]:
    """`map` on threads, which work while the caller reads or writes. Few items are held at once."""
    items = iter(items)
    # A lone item is not worth starting a thread for.
    yield from map(function, items if threads == 1 else islice(items, 1))
    pending: deque[Future[Result]] = deque()
    with Pool(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            while pending and (len(pending) > 2 * threads or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

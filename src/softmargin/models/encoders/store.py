"""A file of embeddings, so that a later fit need not compute them again. It holds no text."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

import numpy as np
from numpy.typing import NDArray

APPLICATION_ID = 0x534D4745


class EmbeddingStore:
    def __init__(self, path: str | os.PathLike[str], encoder: str) -> None:
        """`encoder` identifies the one whose embeddings are read and written."""
        self._path, self._encoder = path, encoder

    def read(self, texts: Sequence[str]) -> dict[str, NDArray[np.float32]]:
        query = "SELECT vector FROM embeddings WHERE key = ?"
        with self._connected() as database:
            rows = ((text, database.execute(query, [self._key(text)]).fetchone()) for text in texts)
            return {text: np.frombuffer(row[0], "<f4") for text, row in rows if row}

    def write(self, vectors: Mapping[str, NDArray[np.float32]]) -> None:
        rows = ((self._key(text), own.astype("<f4").tobytes()) for text, own in vectors.items())
        with self._connected() as database:
            database.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._encoder}\n{text}".encode(errors="surrogatepass")).digest()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                    raise sqlite3.DatabaseError("it is another program's database")
                database.execute(
                    "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)"
                )
                yield database
        except sqlite3.Error as error:
            raise OSError(f"{self._path} cannot serve as a cache of embeddings: {error}.") from None

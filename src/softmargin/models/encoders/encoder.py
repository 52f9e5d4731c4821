"""The one encoder that a model was trained with, whether or not it has been opened yet."""

import hashlib
import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softmargin.models.encoders.files import find_files
from softmargin.models.encoders.onnx import OnnxEncoder, Vectors
from softmargin.models.encoders.store import EmbeddingStore

# Their embeddings tell one encoder from another. A model file depends on them.
PROBES = ("Where is my parcel?", "Die Karte wurde gesperrt.", "我喜欢猫", "word " * 600)
# Hashed weights prove more, and int8 arithmetic differs a little between processors.
LEAST_COSINE, LEAST_COSINE_IF_HASHED = 0.9995, 0.98
TEXTS_AT_A_TIME = 16_384
CHECKED_TEXTS = 8  # of those that a cache holds for an object
OBJECT_BATCH = 512  # texts, between two reports of progress
Source = Any  # a name, a path, or an object with encode(texts)


class Identity(NamedTuple):
    name: str  # for an object, its class's
    revision: str | None
    digest: str | None  # An object has none.
    probes: Vectors


class Encoder:
    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self._backend: OnnxEncoder | ObjectEncoder | None = None
        self._remembered: dict[str, Vectors] = {}

    @classmethod
    def of(cls, source: Source, revision: str | None = None) -> Encoder:
        backend: OnnxEncoder | ObjectEncoder
        if isinstance(source, str | os.PathLike):
            _require_extra()
            is_local = isinstance(source, os.PathLike) or Path(source).exists()
            name = str(Path(source).absolute()) if is_local else str(source)
            files = find_files(name, revision)
            backend, revision, digest = OnnxEncoder(files), files.revision, files.digest
        else:
            backend, name = ObjectEncoder(source), type(source).__name__
            revision = digest = None
        probes = _unit(backend.encode(PROBES, 1, lambda done: None)[0])
        encoder = cls(Identity(name, revision, digest, probes))
        encoder._backend = backend
        return encoder

    @property
    def width(self) -> int:
        return int(self.identity.probes.shape[1])

    @property
    def is_open(self) -> bool:
        return self._backend is not None

    def open(self, source: Source = None) -> None:
        """From where it was trained, or from a `source` that proves to be the same encoder."""
        name, revision, digest, probes = self.identity
        if source is None and digest is None:
            raise ValueError(
                f"The model was trained with a {name} object as its encoder, which a file cannot "
                "hold. Open it in Python, with softmargin.load(path, encoder=that_object)."
            )
        other = self.resolve(source)
        found = other.identity
        are_hashed = digest is not None and found.digest is not None
        least = LEAST_COSINE_IF_HASHED if are_hashed else LEAST_COSINE
        is_same = found.probes.shape == probes.shape and (not are_hashed or found.digest == digest)
        if not (is_same and (np.square(found.probes - probes).sum(axis=1) <= 2 - 2 * least).all()):
            raise ValueError(
                f"The model was trained with the encoder {name!r}"
                + (f" at revision {revision}" if revision else "")
                + f". The one at hand, {found.name!r}, has other weights or gives other embeddings."
            )
        self._backend = other._backend
        if are_hashed:  # It may have moved.
            self.identity = self.identity._replace(name=found.name, revision=found.revision)

    def resolve(self, source: Source) -> Encoder:
        """The encoder that `source` names. None, or this one's own name, keeps its revision."""
        if source is None or self._is_named(source):
            return Encoder.of(self.identity.name, self.identity.revision)
        return Encoder.of(source)

    def _is_named(self, source: Source) -> bool:
        """A relative path still names it after a change of directory."""
        if not isinstance(source, str | os.PathLike) or self.identity.digest is None:
            return False
        own, given = Path(self.identity.name), Path(source)
        is_tail = own.is_absolute() and own.parts[-len(given.parts) :] == given.parts
        return own == given or (is_tail and not given.exists())

    def embed(self, texts: Sequence[str], threads: int) -> Vectors:
        """Each of length 1. Equal texts are encoded once."""
        known = self._remembered
        new = [text for text in dict.fromkeys(texts) if text not in known]
        found = dict(zip(new, self._encode(new, threads, lambda done: None)[0], strict=True))
        vectors = [found[text] if text in found else known[text] for text in texts]
        return np.array(vectors, np.float32).reshape(len(texts), self.width)

    def remember(
        self,
        texts: Sequence[str],
        threads: int,
        on_progress: Callable[[float], None] | None,
        cache: str | os.PathLike[str] | None,
    ) -> int:
        """Keep these texts' embeddings until `forget`. Returns how many were cut short."""
        new = [text for text in dict.fromkeys(texts) if text not in self._remembered]
        store = EmbeddingStore(cache, self.key) if cache and new else None
        self._remembered |= self._confirmed(store.read(new), threads) if store else {}
        new = sorted((text for text in new if text not in self._remembered), key=len)
        done = cut = 0

        def on_done(count: int) -> None:
            nonlocal done
            done += count
            if on_progress:
                on_progress(done / len(new))

        for start in range(0, len(new), TEXTS_AT_A_TIME):
            part = new[start : start + TEXTS_AT_A_TIME]
            vectors, own_cut = self._encode(part, threads, on_done)
            found, cut = dict(zip(part, vectors, strict=True)), cut + own_cut
            self._remembered |= found
            if store:
                store.write(found)
        return cut

    def _confirmed(self, stored: dict[str, Vectors], threads: int) -> dict[str, Vectors]:
        """Two objects may agree on the probes, and on nothing else."""
        if self.identity.digest or not stored:
            return stored
        sample = list(stored)[:: 1 + len(stored) // CHECKED_TEXTS]
        cosines = np.vecdot(self.embed(sample, threads), [stored[text] for text in sample])
        return stored if cosines.min() >= LEAST_COSINE else {}

    def forget(self) -> None:
        self._remembered = {}

    @property
    def key(self) -> str:
        return self.identity.digest or hashlib.sha256(self.identity.probes).hexdigest()

    def _encode(
        self, texts: list[str], threads: int, on_done: Callable[[int], None]
    ) -> tuple[Vectors, int]:
        if not texts:
            return np.zeros((0, self.width), np.float32), 0
        if not self.is_open:
            self.open()
        assert self._backend
        vectors, cut = self._backend.encode(texts, threads, on_done)
        return _unit(vectors), cut

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the encoder anew."""
        return Encoder, (self.identity,)


class ObjectEncoder:
    """The user's own, such as a SentenceTransformer."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def encode(
        self, texts: Sequence[str], threads: int, on_done: Callable[[int], None]
    ) -> tuple[Vectors, int]:
        parts = []
        for start in range(0, len(texts), OBJECT_BATCH):
            batch = list(texts[start : start + OBJECT_BATCH])
            parts.append(np.asarray(self._source.encode(batch), np.float32))
            if parts[-1].ndim != 2 or len(parts[-1]) != len(batch) or not parts[-1].size:
                raise ValueError(
                    f"The encoder must give a row of numbers for each text, but gave the shape "
                    f"{parts[-1].shape} for {len(batch)} texts."
                )
            on_done(len(batch))
        return np.concatenate(parts), 0


def _unit(vectors: Vectors) -> Vectors:
    if not np.isfinite(vectors).all():
        raise ValueError("The encoder gave NaN or infinity.")
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def _require_extra() -> None:
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise ModuleNotFoundError(
            'A pretrained encoder needs an extra: pip install "softmargin[encoders]"'
        )

"""An encoder's vectors as a block of a model's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softmargin.models.encoders.encoder import Encoder
from softmargin.models.encoders.onnx import Vectors


@dataclass(frozen=True, eq=False)
class Embedding:
    """Centred on the training texts, and scaled to `length`."""

    encoder: Encoder
    centre: Vectors
    length: float

    def matrix(self, texts: Sequence[str], threads: int) -> Vectors:
        vectors = self.encoder.embed(texts, threads) - self.centre
        lengths = np.sqrt(np.square(vectors).sum(axis=1, keepdims=True))
        return np.asarray(vectors * (self.length / lengths.clip(1e-3)), np.float32)

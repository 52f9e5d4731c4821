"""A generated corpus of any size, as rows of unit length."""

import numpy as np
from scipy import sparse


def zipf_batches(rows, *, terms=2**20, length=100, classes=2, seed=0, batch=50_000):
    """Yield (X, y). Term j is drawn about as often as 1 / j, and weighted by its rarity.

    A row has one term from each of `length` bands of equal probability, so its terms are distinct
    and sorted. Its class is a hidden linear model's choice, after noise.
    """
    random = np.random.default_rng(seed)
    edges = np.geomspace(1, terms - length, length + 1).astype(np.int32) + np.arange(length + 1)
    starts, widths = (edges[:-1] - 1).astype(np.int32), np.diff(edges).astype(np.float32)
    rarity = np.log(widths) + 1
    hidden = random.normal(size=(terms, classes)).astype(np.float32)
    # Words that occur in nearly every row, or hardly ever, say little of its class.
    rank = np.arange(1, terms + 1, dtype=np.float32)[:, None]
    hidden *= np.minimum(rank / 200, 1) * np.minimum(5000 / rank, 1) ** 0.5
    for start in range(0, rows, batch):
        shape = (min(batch, rows - start), length)
        indices = starts + (random.random(shape, np.float32) * widths).astype(np.int32)
        values = rarity * (0.5 + random.random(shape, np.float32))
        values /= np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
        offsets = np.arange(0, values.size + 1, length, dtype=np.int32)
        X = sparse.csr_array((values.ravel(), indices.ravel(), offsets), (shape[0], terms))
        noise = 0.1 * random.standard_normal((shape[0], classes), np.float32)
        yield X, (X @ hidden + noise).argmax(axis=1).astype(np.int32)

"""Made-up support tickets."""

import numpy as np

NAMES = np.array(["billing", "delivery", "login", "returns"], object)


def write(topics, rng, signal):
    """A text of common words and, now and then, a word of one of its topics."""
    words = [
        f"{NAMES[rng.choice(topics)]}{rng.integers(30)}"
        if len(topics) and rng.random() < signal
        else f"w{rng.zipf(1.4) % 500}"
        for _ in range(12)
    ]
    return " ".join(words)


def tickets(rows, seed=0, signal=0.15, shares=None):
    rng = np.random.default_rng(seed)
    classes = rng.choice(4, rows, p=shares)
    return [write([k], rng, signal) for k in classes], NAMES[classes]


def alarms(rows, seed=0):
    """3 % are fraud. Their words are also in a few other rows, so that most flags are wrong."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(rows) < 0.03
    texts = [write([0], rng, 0.12 if own else 0.012) for own in is_fraud]
    return texts, np.where(is_fraud, "fraud", "fine").astype(object)


def tagged(rows, seed=0, signal=0.5):
    rng = np.random.default_rng(seed)
    sets = [np.flatnonzero(rng.random(4) < 0.35) for _ in range(rows)]
    return [write(topics, rng, signal) for topics in sets], [list(NAMES[topics]) for topics in sets]

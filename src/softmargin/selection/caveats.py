"""What a user should know of rows that a model is asked about."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.data.duplicates import fraction_in_sketch, row_keys
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Targets, flatten, named

MAX_NAMED = 5
MANY_SEEN = 0.2  # Fewer may be the repeats that new data also has.


def gap_notes(gaps: Counter[tuple[str, str]], rows: int) -> Iterator[str]:
    """From `Features.gaps`."""
    for kind, phrase in {"missing": "are missing", "unseen": "are unknown to the model"}.items():
        counts = [(name, count) for (name, own), count in gaps.most_common() if own == kind]
        if counts:
            listing = _listed([f"{count:,} in {name!r}" for name, count in counts], 4 * MAX_NAMED)
            yield f"Of {rows:,} rows, these values {phrase}: {listing}."


def unknown_label_notes(truth: Targets, classes: NDArray[Any]) -> Iterator[str]:
    labels, known = flatten(truth)[1].tolist(), set(classes.tolist())
    if unknown := Counter(label for label in labels if label not in known):
        listing = _listed([f"{label!r:.50} ({n:,})" for label, n in unknown.most_common()])
        yield (
            f"The model lacks {unknown.total():,} of the {len(labels):,} test labels, which count "
            f"as errors: {listing}. Its own are {named(classes.tolist())}."
        )


def seen_notes(inputs: Inputs, sketch: NDArray[np.uint32] | None) -> Iterator[str]:
    seen = 0 if sketch is None else fraction_in_sketch(row_keys(inputs)[1], sketch)
    if seen > MANY_SEEN:
        yield (
            f"The model was trained on about {seen:.0%} of these rows, so it does better on them "
            "than it will on new ones."
        )


def _listed(items: list[str], most: int = MAX_NAMED) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)

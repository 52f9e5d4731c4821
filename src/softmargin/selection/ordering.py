"""Telling labels that have an order, such as ratings, so that a report can keep it."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin.data.spellings import ByValue

MAX_GRADES = 12  # More numbers than this are likelier to be the names of classes.
NUMBER = re.compile(r"(?<!\w)-\d+(?:\.\d+)?|\d+(?:\.\d+)?")
SCALES = [
    ["none", "very low", "lowest", "low", "normal", "medium", "high", "very high", "highest"],
    ["low", "normal", "medium", "high", "urgent", "critical"],
    ["very negative", "negative", "neutral", "positive", "very positive"],
]


def declared_order(y: Any) -> list[Any] | None:
    """Of pandas' ordered categories, or Polars' enumeration."""
    dtype = getattr(y, "dtype", None)
    # Polars' other categorical type lists its categories too, but in the order that it met them.
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    return list(y.dtype.categories) if is_ordered else None


def ranks_of(labels: list[Any], order: Sequence[Any] | None) -> NDArray[np.intp] | None:
    """Each label's place from the lowest, if they have an order. Any that it lacks come last."""
    keys: list[float] | None
    if order is None:
        keys = _evident_keys([str(label).casefold() for label in labels])
    else:
        places = ByValue({label: place for place, label in enumerate(order)})
        keys = [places.get(label, len(order)) for label in labels]
    return None if keys is None else np.argsort(keys, kind="stable").argsort()


def _evident_keys(names: list[str]) -> list[float] | None:
    """Such as "2 stars" and "10 stars", or "low" and "high"."""
    if not 2 < len(names) <= MAX_GRADES:
        return None
    for scale in SCALES:
        if set(names) <= set(scale):
            return [*map(scale.index, names)]
    numbers = [NUMBER.findall(name) for name in names]
    is_alike = len({NUMBER.sub("", name).removesuffix("s") for name in names}) == 1
    if is_alike and all(len(own) == 1 for own in numbers):
        return [float(own[0]) for own in numbers]
    return None

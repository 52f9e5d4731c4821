"""Choosing terms, and weighing them by their rarity."""

from numbers import Integral
from typing import Any

import numpy as np

from softmargin._core.arguments import Floats, Supervision
from softmargin._core.text import Bags
from softmargin.models.vocabulary import Vocabulary


def prune(
    bags: Bags,
    vocabulary: Vocabulary,
    supervision: Supervision,
    *,
    min_df: float,
    max_df: float = 1.0,
    max_features: int | None = None,
    binary: bool = False,
    dtype: Any = np.float64,
) -> Vocabulary:
    """Drop terms from the bags, and return those that remain. An integer limit counts rows."""
    rows, terms = bags.shape
    least, most = (df if isinstance(df, Integral) else df * rows for df in (min_df, max_df))
    if most < least:
        raise ValueError(f"max_df corresponds to < documents than min_df: {most:g} and {least:g}.")
    if least <= 1 and most >= rows and (max_features or terms) >= terms:
        return vocabulary
    frequencies = bags.frequencies(True, supervision)
    is_kept = (frequencies >= least) & (frequencies <= most)
    if max_features and np.count_nonzero(is_kept) > max_features:
        totals = frequencies if binary else bags.frequencies(False, supervision)
        candidates = np.flatnonzero(is_kept)
        # The same sort on the same type breaks ties as scikit-learn does.
        keys = -totals[candidates].astype(dtype if np.dtype(dtype).kind == "f" else np.int64)
        is_kept[candidates[keys.argsort()[max_features:]]] = False
    bags.keep(is_kept, supervision)
    return vocabulary.keeping(is_kept)


def inverse_document_frequencies(frequencies: Floats, rows: float, *, smooth: bool) -> Floats:
    """1 + ln(rows / frequency). Smoothing adds a row that has every term.

    Without it, a term that no row has counts as if one did, and so stays finite.
    """
    idf = frequencies + 1 if smooth else np.maximum(frequencies, 1)
    np.log(np.divide(max(rows + smooth, 1), idf, out=idf), out=idf)
    idf += 1
    return idf

"""Choosing between one-against-all and label trees, by cost and then on validation rows.

Work is a matrix's entries times its groups of 16 machines. Two cores do about 4 × 10⁷ a second.
"""

import math
from dataclasses import replace
from typing import Any

from softmargin.system.budget import memory_budget
from softmargin.training.linear_fit import LinearSettings
from softmargin.tuning.search import Candidate, Search

MIN_LABELS = 200
TREE_GROUPS, TREE_BYTES = 20, 16  # for each entry; measured on 700 to 33,000 labels
# Under the first, one-against-all takes a second at most. Over the second, it is not tried.
LITTLE_WORK, MAX_EXACT_WORK = 3e7, 2e8
MAX_TREE_WORK, MAX_ENSEMBLE_WORK, ENSEMBLE = 1.8e9, 8e8, 3
ROWS_OF_A_LABEL = 80  # in a sample that settings are chosen on
LEAST_WEIGHT = 0.05  # Validation may drop more.


def exact_work(entries: float, labels: int) -> float:
    return entries * math.ceil(labels / 16)


def least_fraction(rows: int, labels: int) -> float:
    return ROWS_OF_A_LABEL * labels / rows


def affordable_trees(entries: float, work: float = MAX_TREE_WORK) -> int:
    by_time = work / (TREE_GROUPS * entries + 1)
    return int(min(by_time, _room_for_trees(entries)))


def wants_trees(entries: float, labels: int, pinned: dict[str, Any]) -> bool:
    """Whether the search should start from one tree."""
    if pinned.keys() & {"n_trees", "multi_class"} or pinned.get("loss") == "ranking":
        return False
    is_costly = labels > MIN_LABELS and exact_work(entries, labels) > LITTLE_WORK
    return is_costly and _room_for_trees(entries) >= 1


def choose_method[C: Candidate](search: Search, one_tree: C, entries: float, labels: int) -> C:
    """An ensemble is nearly always better than one tree. One-against-all must beat it."""
    count = min(affordable_trees(entries, MAX_ENSEMBLE_WORK), ENSEMBLE)
    best = replace(one_tree, n_trees=max(1, count))
    if exact_work(entries, labels) > MAX_EXACT_WORK:
        return best
    return search.better(best, replace(best, n_trees=0), hurdle=0)


def with_trees(settings: LinearSettings, count: int, *, is_trial: bool) -> LinearSettings:
    if count == 0:
        return settings
    return replace(
        settings,
        multi_class="tree",
        n_trees=count,
        least_weight=LEAST_WEIGHT,
        lists_leaf_duals=not is_trial,  # for the label check
    )


def method_note(count: int, labels: int) -> str:
    if count == 0:
        return "One-against-all beat label trees on the validation rows."
    trees = "a label tree" if count == 1 else f"{count} label trees"
    return (
        f"The model is {trees}, since one-against-all on {labels:,} labels was too costly or no "
        "better."
    )


def _room_for_trees(entries: float) -> float:
    return memory_budget().solver / (TREE_BYTES * entries + 1)

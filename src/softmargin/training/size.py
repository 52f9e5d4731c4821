"""Refusing at once a fit that cannot fit into memory."""

import numpy as np

from softmargin.system import resources
from softmargin.system.budget import MemoryBudget
from softmargin.system.errors import OptionError
from softmargin.training.data import TrainingRows
from softmargin.training.multiclass import Strategy

BYTES_PER_MACHINE = 200
BYTES_PER_ENTRY = 20  # of a sparse matrix while it is assembled
MAX_PAIRWISE_CLASSES = 2**16  # whose pairs 31 bits can number
METHOD_NAMES = {"ovo": "Pairwise", "crammer_singer": "Crammer–Singer"}
SMALL = 2**28  # cells of a rows × classes or features × classes table


def check_size(
    data: TrainingRows, strategy: Strategy, *, has_weights: bool, has_free_intercept: bool = True
) -> None:
    """The estimate is low, so that nothing is refused that might have worked."""
    classes = strategy.classes
    if classes * max(data.x.shape) < SMALL and classes**2 * data.x.shape[1] < SMALL:
        return
    least = _least_bytes(data, strategy, has_weights)
    if strategy.is_crammer_singer and has_free_intercept:
        least += 8 * classes**2  # the flows between classes
    if least <= (limit := resources.memory_limit()):
        if strategy.is_pairwise and classes > MAX_PAIRWISE_CLASSES:
            raise ValueError(
                f"Pairwise training takes at most {MAX_PAIRWISE_CLASSES:,} classes, not "
                f"{classes:,}. Use multi_class='ovr'."
            )
        return
    method = METHOD_NAMES.get(strategy.method) if classes > 2 else None
    alternative = (
        "Use LinearSVC with multi_class='ovr', whose size follows the non-zero weights."
        if method
        else "Use fewer features, or sparse ones."
    )
    raise ValueError(
        f"{method or 'One-against-all'} training on {classes:,} classes needs at least "
        f"{least / 1e9:,.1f} GB, but this process may use {limit / 1e9:,.1f} GB. {alternative}"
    )


def check_budget(data: TrainingRows, strategy: Strategy, budget: MemoryBudget) -> None:
    """For the linear methods whose machines cannot train in turns."""
    if strategy.is_pairwise:
        least = _least_bytes(data, strategy, has_weights=True)
    elif (least := 4 * strategy.classes * data.x.shape[1]) > budget.solver and data.x.is_sparse:
        least = 4 * strategy.classes * _repeated_features(data)
    if least > budget.solver:
        raise too_many_classes(strategy.method, strategy.classes)


def too_many_classes(method: str, classes: int) -> OptionError:
    return OptionError(
        f"{METHOD_NAMES[method]} training on {classes:,} classes needs more than "
        f'{resources.memory_limit() / 1e6:,.0f} MB of memory. Pass `multi_class="ovr"`, '
        "which fits itself to the limit."
    )


def _least_bytes(data: TrainingRows, strategy: Strategy, has_weights: bool) -> float:
    (rows, features), classes = data.x.shape, int(data.has_rows.sum())
    row_size, is_sparse = data.survey.nonzeros / rows, data.density < 0.05
    if strategy.is_pairwise:
        # Two rows hold up a machine, and in wide data a good part of them all.
        support = max(2, 0.2 * min(2 * rows / classes, features) * is_sparse)
        weights = BYTES_PER_ENTRY * row_size * support**0.5 if is_sparse else 4 * features
        machine = BYTES_PER_MACHINE + BYTES_PER_ENTRY * support + has_weights * weights
        return strategy.classes * (strategy.classes - 1) / 2 * machine
    if not strategy.is_crammer_singer:
        # With lists of labels, a class is a combination of labels and has no machine of its own.
        machines = np.count_nonzero(data.has_rows[strategy.subproblems[:, 0]])
        return 4 * features * int(machines) * (has_weights and not is_sparse)
    if not has_weights:
        return 4 * classes * rows
    weights = 4 * classes * features
    if is_sparse:
        is_worth_a_sort = 2 * weights > resources.memory_limit()
        weights = 4 * classes * _repeated_features(data) if is_worth_a_sort else 0
    # On sparse rows, the solver lists a few rivals for each in place of all the classes.
    return weights + 4 * classes * rows * (not data.x.is_sparse and data.density >= 0.2)


def _repeated_features(data: TrainingRows) -> int:
    if data.x.indices is None:
        return 0
    return int(np.count_nonzero(np.unique(data.x.indices, return_counts=True)[1] > 1))

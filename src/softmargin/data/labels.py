"""Reading classes, numbers or lists of labels, for every estimator, file and metric."""

from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.data.documents import documents_in, is_missing
from softmargin.data.groups import Numbers, check_column
from softmargin.data.spellings import ByValue

# Finite numbers; or, as objects, strings or a frozenset of labels for each row.
Targets = NDArray[Any]
TaskName = Literal["classification", "regression", "multilabel"]

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
MANY_LABELS = 2000


class Labelling(NamedTuple):
    """The targets of training rows, with what their source says of them."""

    targets: Targets
    is_regression: bool = False
    columns: NDArray[Any] | None = None  # the labels in order, if they came as a 0/1 matrix
    name: str = "y"  # for messages


def read_labelling(y: Any, *, is_regression: bool = False) -> Labelling:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = list(y) if isinstance(y, Iterator) else y
    targets = read_targets(y, "y")
    columns = _matrix_columns(y) if has_sets(targets) else None
    if columns is not None:
        targets = translated(targets, dict(enumerate(columns.tolist())))
    return Labelling(targets, is_regression, columns)


def read_labels_like(labelling: Labelling, y: Any, name: str) -> Targets:
    """Other rows' labels. A 0/1 matrix without names has the columns that `labelling` had."""
    y = list(y) if isinstance(y, Iterator) else y
    targets = read_targets(y, name)
    columns = _matrix_columns(y) if has_sets(targets) else None
    if columns is None:
        return targets
    if labelling.columns is not None and columns.dtype != object:
        if len(columns) != len(labelling.columns):
            raise ValueError(f"{name} has {len(columns)} columns, not {len(labelling.columns)}.")
        columns = labelling.columns
    return translated(targets, dict(enumerate(columns.tolist())))


def read_targets(values: Any, name: str) -> Targets:
    """A matrix of zeros and ones is read as the sets of the columns that each row has."""
    if sparse.issparse(values) or len(getattr(values, "shape", ())) == 2:
        if values.shape[1] != 1 or sparse.issparse(values):
            return _marked_columns(values, name)
        values = np.asarray(values)[:, 0]
    check_column(values, name)
    # Arrow and Polars would take their time to make an array of each row's list.
    is_numpy = isinstance(getattr(values, "dtype", None), np.dtype)
    if is_numpy and values.dtype.kind in "biuf":
        targets = np.asarray(values)
    elif is_numpy and values.dtype.kind == "U":
        targets = np.asarray(values, object)
    else:
        targets = _from_items(list(documents_in(values)), name)
    if len(targets) == 0:
        raise ValueError(f"{name} has no rows.")
    if targets.dtype.kind == "f" and not np.isfinite(targets).all():
        raise ValueError(f"Row {np.isfinite(targets).argmin()} of {name} is missing or infinite.")
    return targets


def read_like(targets: Targets, values: Any, name: str) -> Targets:
    """Read what is to be compared with `targets`."""
    other = read_targets(values, name)
    found, expected = _contents(other), _contents(targets)
    # Sets that are all empty could hold either kind of label.
    is_open = has_sets(other) and has_sets(targets) and not (any(other) and any(targets))
    if found != expected and not is_open:
        raise ValueError(f"y holds {expected}, but {name} holds {found}.")
    return other


def aligned(targets: Targets, classes: NDArray[Any]) -> Targets:
    """With each label spelt as the class of the same value is: 1 for "1.0", or the reverse.

    If another label is then of another type than the classes, the targets stay as they are.
    """
    names = classes.tolist()
    known = ByValue(dict(zip(names, names, strict=True)))
    spell: Any = str if are_all(names, str) else lambda label: label
    found = {label: known.get(label, spell(label)) for label in set(flatten(targets)[1].tolist())}
    is_mixed = not are_all(found.values(), str if spell is str else Real)
    if is_mixed or all(type(old) is type(new) and old == new for old, new in found.items()):
        return targets
    return translated(targets, found)


def read_truth(y: Any, model: Any, answers: Any, name: str = "y") -> Targets:
    """Labels to compare with a model's answers. A matrix of those has positions, not classes."""
    truth = read_targets(y, name)
    if not hasattr(model, "classes_"):
        return truth
    if len(getattr(answers, "shape", ())) < 2:
        return aligned(truth, np.asarray(model.classes_))
    classes, names = (
        list(model.classes_),
        list(getattr(y, "column_names", getattr(y, "columns", ()))),
    )
    is_named = names and set(names) == set(classes)
    return translated(truth, dict(enumerate(map(classes.index, names)))) if is_named else truth


def translated(targets: Any, labels: dict[Any, Any]) -> Targets:
    """`targets` has a label, or a collection of them, for each row."""
    if isinstance(targets[0], COLLECTIONS):
        return _objects([frozenset(map(labels.__getitem__, row)) for row in targets])
    return read_targets([labels[label] for label in targets], "the labels")


def look_like_identifiers(counts: NDArray[np.integer]) -> bool:
    """`counts` has each label's rows."""
    return len(counts) > MANY_LABELS and bool(np.count_nonzero(counts == 1) > 0.9 * counts.sum())


def check_learnable(counts: NDArray[np.integer], name: str) -> None:
    """Identifiers would get a machine for every row."""
    if look_like_identifiers(counts):
        raise ValueError(
            f"{name} has {len(counts):,} different labels, and nearly every row has its own. "
            "It looks like an identifier or a text, and classes cannot be learnt from it."
        )


def check_rows(targets: Targets, rows: int, name: str, *, own_name: str = "y") -> None:
    if rows != len(targets):
        raise ValueError(f"{own_name} has {len(targets):,} rows, but {name} has {rows:,}.")


def has_sets(targets: Targets) -> bool:
    return isinstance(targets[0], frozenset)


def as_numbers(targets: Targets, name: str) -> Floats:
    if targets.dtype == object:
        raise ValueError(f"{name} must hold numbers, but holds {_contents(targets)}.")
    return np.asarray(targets, np.float64)


def task_of(targets: Targets, given: TaskName | None = None) -> TaskName:
    """Whole numbers are taken for classes, unless they are many, scattered and seldom repeated."""
    if given is not None:
        if given not in get_args(TaskName):
            raise ValueError(
                f"task must be one of {get_args(TaskName)} or None, but got {given!r}."
            )
        if (given == "multilabel") != has_sets(targets):
            raise ValueError(f"The task is {given}, but y holds {_contents(targets)}.")
        return given
    if targets.dtype.kind in "Ob":
        return "multilabel" if has_sets(targets) else "classification"
    if targets.dtype.kind == "f" and has_fractions(targets):
        return "regression"
    values = encode(targets)[0].astype(np.float64)
    is_scattered = len(values) > max(20, len(targets) / 5) and np.ptp(values) >= 1.25 * len(values)
    return "regression" if is_scattered else "classification"


def are_classes(labels: NDArray[Any]) -> bool:
    """Real numbers are, if they are whole and an integer can hold them."""
    return labels.dtype.kind != "f" or not (
        has_fractions(labels) or np.abs(labels).max() >= 2.0**63
    )


def has_fractions(numbers: NDArray[Any]) -> bool:
    # The first few settle most cases.
    return any((np.trunc(part) != part).any() for part in (numbers[:100], numbers))


def encode(labels: NDArray[Any]) -> tuple[NDArray[Any], Numbers]:
    """The sorted classes, and each label's position among them.

    Counting or hashing the labels is many times faster than sorting them.
    """
    if labels.dtype.kind in "OUT":
        items = labels.tolist()
        positions = {label: at for at, label in enumerate(sorted(set(items)))}
        codes = np.fromiter(map(positions.__getitem__, items), np.intp, len(items))
        return _objects(list(positions)).astype(labels.dtype), codes
    if labels.dtype.kind in "biu" and len(labels):
        lowest, highest = int(labels.min()), int(labels.max())
        if max(-lowest, highest) < len(labels):
            shifted = np.subtract(labels, lowest, dtype=np.intp)
            is_present = np.bincount(shifted) > 0
            classes = (is_present.nonzero()[0] + lowest).astype(labels.dtype)
            return classes, (is_present.cumsum() - 1)[shifted]
    classes = np.unique(labels)
    return classes, classes.searchsorted(labels)


def flatten(targets: Targets) -> tuple[Numbers, Targets]:
    """The row of each label, and the labels."""
    rows = np.arange(len(targets))
    if not has_sets(targets):
        return rows, targets
    sizes = np.fromiter(map(len, targets), np.intp)
    return np.repeat(rows, sizes), _objects(list(chain.from_iterable(targets)))


def plain(label: Any) -> Any:
    """As Python's own types, with a set as a sorted list."""
    if isinstance(label, frozenset):
        return sorted(map(plain, label))
    return label.item() if isinstance(label, np.generic) else label


def named(labels: list[Any], most: int = 5) -> str:
    """For a message."""
    more = f" and {len(labels) - most:,} more" * (len(labels) > most)
    return ", ".join(f"{plain(label)!r:.50}" for label in labels[:most]) + more


def is_matrix_of_lists(rows: Any) -> bool:
    """Equally long rows of 0 and 1 mark columns, unless they could list the labels 0 and 1."""
    if not are_all(rows, (list, tuple, np.ndarray)):
        return False
    if len(set(map(len, rows))) != 1 or not are_all(cells := list(chain(*rows)), (Real, np.bool_)):
        return False
    if len(rows[0]) < 2 or not set(cells) <= {0, 1}:
        return False
    return any(list(row) != [0, 1] for row in rows)


def _matrix_columns(values: Any) -> NDArray[Any] | None:
    """The names or numbers of the columns, if labels are given as a 0/1 matrix."""
    shape: Any = getattr(values, "shape", ())
    if len(shape) < 2 and is_matrix_of_lists(rows := list(documents_in(values))):
        return np.arange(len(rows[0]))
    if len(shape) != 2 or (shape[1] == 1 and not sparse.issparse(values)):
        return None
    names = list(getattr(values, "column_names", getattr(values, "columns", ())))
    return _objects(names) if names and are_all(names, str) else np.arange(shape[1])


def _objects(items: list[Any]) -> Targets:
    return np.fromiter(items, object, len(items))


def _from_items(items: list[Any], name: str) -> Targets:
    if are_all(items, str):
        return _objects(items)
    if are_all(items, (Real, np.bool_)):
        if (numbers := np.array(items)).dtype == object:
            raise ValueError(f"{name} holds numbers that NumPy has no type for.")
        return numbers
    if are_all(items, COLLECTIONS):
        if is_matrix_of_lists(items):
            return _marked_columns(np.array(items), name)
        labels = list(chain.from_iterable(items))
        is_number = are_all(labels, Real) and not any(map(is_missing, set(labels)))
        if is_number or are_all(labels, str):
            return _objects(list(map(frozenset, items)))
        raise ValueError(f"The lists in {name} must hold only strings or only numbers.")
    kinds = (str, (Real, np.bool_), COLLECTIONS)
    first_kind = next((kind for kind in kinds if isinstance(items[0], kind)), ())
    row = next(
        row
        for row, item in enumerate(items)
        if is_missing(item) or not isinstance(item, first_kind)
    )
    if is_missing(items[row]):
        raise ValueError(f"Row {row} of {name} is missing.")
    raise ValueError(
        f"Row {row} of {name} is {items[row]!r:.50}, but the rows must be all strings, "
        "all numbers or all lists of labels."
    )


def are_all(items: Iterable[Any], kind: Any) -> bool:
    return all(issubclass(found, kind) for found in set(map(type, items)))


def _marked_columns(matrix: Any, name: str) -> Targets:
    table: Any = matrix if sparse.issparse(matrix) else np.asarray(matrix)
    if table.dtype == object and are_all(table.flat, Real):  # as from columns of several types
        table = table.astype(np.float64)
    if table.dtype.kind in "biuf" and table.shape[0]:
        marks = sparse.csr_array(table, copy=True)
        marks.eliminate_zeros()
        if (marks.data == 1).all():
            return _objects(list(map(frozenset, marks.tolil().rows)))
    raise ValueError(
        f"{name} has shape {table.shape}, but must be one column, or a matrix of zeros and ones "
        "that marks each row's labels."
    )


def _contents(targets: Targets) -> str:
    if has_sets(targets):
        label = next(chain.from_iterable(targets), "")
        return f"lists of {'strings' if isinstance(label, str) else 'numbers'}"
    return "strings" if targets.dtype == object else "numbers"

"""What an evaluation found."""

from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Literal

from scipy import sparse

from softmargin.data.labels import TaskName
from softmargin.selection import rendering


@dataclass(frozen=True)
class Baseline:
    """The best constant prediction, and its loss on the test rows."""

    rule: str
    prediction: Any
    source: Literal["training", "test"]  # whose labels chose it
    loss: float
    metrics: dict[str, float | None] | None = None  # of the commonest labels, for lists


@dataclass(frozen=True)
class ClassFigures:
    label: Any
    rows: int
    precision: float | None  # None if the class is never predicted
    recall: float | None  # None if no test row has it
    f1: float
    errors: int | None = None  # its rows that were missed, and other rows that got it


@dataclass(frozen=True)
class Promise:
    """A precision or a recall that was asked for."""

    measure: str
    label: Any  # None for all classes together
    asked: float
    delivered: float | None
    rows: int  # that it was measured on
    is_kept: bool  # unless its 95 % interval lies under what was asked


@dataclass(frozen=True)
class Confusion:
    label: Any
    predicted: Any
    rows: int


@dataclass(frozen=True)
class Repeats:
    """Test rows whose input also occurs in training."""

    rows: int
    memorised: int  # those that occur there with the same answer
    loss_on_new_rows: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `evaluate` found. It prints as a few tables, in a terminal or a notebook.

    Attributes
    ----------
    task : {"classification", "multilabel", "regression"}
        What was predicted.
    rows : int
        The number of test rows.
    loss_name, loss : str, float
        Zero-one for classes and lists of labels; squared or absolute for regression.
    interval : (float, float) or None
        The loss's 95 % interval: Wilson's for zero-one, and otherwise Student's for the logarithm
        of the mean. None if the rows cannot tell.
    baseline : Baseline
        The best constant `prediction`, its `rule` (the commonest class or set of labels, the mean
        or the median) and its test `loss`. `source` says whether training or test labels chose it.
        For lists, its `metrics` are those of giving every row the commonest labels.
    metrics : dict
        Accuracy and macro F1; for lists, micro F1, precision at 1, 3 and 5, and macro F1; RMSE,
        MAE and R² for regression. With `precision`, also the "precision" and "coverage".
    training_loss : float or None
        Only with the training rows.
    repeats : Repeats or None
        Likewise: the test `rows` whose input also occurs in training, the `memorised` ones that
        have the same answer there, and the `loss_on_new_rows`.
    classes : list of ClassFigures
        The `label`, `rows`, `precision`, `recall`, `f1` and `errors` of each class that occurs or
        is predicted. An undefined rate is None. With `precision`, a withheld label counts as
        missed here, and only here.
    confusions : list of Confusion
        The 100 commonest pairs of true `label` and `predicted` class, with their `rows`. For
        lists, a missed label is paired with each wrong one of its row.
    confusion_matrix : sparse matrix or None
        Rows by true and predicted class, both in the order of `classes`.
    is_ordered : bool
        Whether `classes` run from lowest to highest, as ratings do. They then print in that order.
    promises : tuple of Promise
        Only with `precision` or `recall`: each `measure` and `label`, what was `asked`, what was
        `delivered` on how many `rows`, and whether it `is_kept` within the sampling error. A label
        of None stands for all that were held to the precision.
    """

    task: TaskName
    rows: int
    loss_name: str
    loss: float
    interval: tuple[float, float] | None
    baseline: Baseline
    metrics: dict[str, float | None]
    training_loss: float | None = None
    repeats: Repeats | None = None
    classes: list[ClassFigures] = field(default_factory=list)
    confusions: list[Confusion] = field(default_factory=list)
    confusion_matrix: sparse.csr_array[Any] | None = None
    is_ordered: bool = False
    promises: tuple[Promise, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Everything but the confusion matrix, in types that JSON can hold."""
        names = [item.name for item in fields(self) if item.name != "confusion_matrix"]
        return {name: _plain(getattr(self, name)) for name in names}

    def to_text(self, most_classes: int | None = rendering.MAX_CLASSES) -> str:
        """Where there are more classes, those with the most errors are listed. None lists all."""
        return rendering.as_text(rendering.tables(self, most_classes))

    def to_html(self, most_classes: int | None = rendering.MAX_CLASSES) -> str:
        """The same tables as `to_text`, as a fragment of a page."""
        from softmargin.selection.page import render_tables  # Jinja2 is slow to import.

        return render_tables(rendering.tables(self, most_classes))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return dict(value)
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value

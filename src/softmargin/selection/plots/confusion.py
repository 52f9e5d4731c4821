"""The confusion matrix."""

from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from softmargin.selection.plots.canvas import LABEL_WIDTH, LITERAL, axes_or_new
from softmargin.selection.rendering import label_text
from softmargin.selection.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_confusion(report: Report, *, most_classes: int = 20, ax: "Axes | None" = None) -> "Axes":
    """Draw a report's rows by true and predicted class, shaded by their share of the true class.

    Of more than ``most_classes`` classes, those in the top confusions are shown. Like every
    plot, it draws on ``ax`` or else in a new pyplot figure, and returns the Axes.
    """
    if report.task != "classification" or report.confusion_matrix is None:
        raise ValueError(f"A confusion matrix needs one class a row, but this is {report.task}.")
    if most_classes < 2:
        raise ValueError(f"most_classes must be at least 2, but got {most_classes}.")
    shown = _most_confused(report, most_classes)
    names = [label_text(report.classes[at].label, LABEL_WIDTH) for at in shown]
    totals = np.array([report.classes[at].rows for at in shown])
    counts, columns, title = report.confusion_matrix[shown][:, shown].toarray(), names, "Confusions"
    if len(shown) < len(report.classes):
        counts = np.column_stack([counts, totals - counts.sum(axis=1)])
        columns = [*names, "(any other)"]
        title = f"The {len(shown)} most confused of {len(report.classes):,} classes"
    shares = counts / np.maximum(totals, 1)[:, None]

    side = 3 + 0.24 * len(columns) + 0.06 * max(map(len, names))
    ax = axes_or_new(ax, (side + 1, side))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label="share of the true class")
    # As large as fits into a cell of 0.3 inches, or of a 4-inch square.
    size = min(11, 1.4 * max(20, 200 / len(columns)) / len(str(counts.max())), 6 + 40 / len(names))
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, counts[row, column], ha="center", va="center", c=colour, size=size)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    is_short = max(map(len, columns)) * len(columns) <= 40
    ax.set_xticks(range(len(columns)), columns, **LITERAL, **({} if is_short else slant))
    ax.set_yticks(range(len(names)), names, **LITERAL)
    ax.set(xlabel="predicted class", ylabel="true class", title=title)
    return ax


def _most_confused(report: Report, most: int) -> list[int]:
    positions = {figures.label: at for at, figures in enumerate(report.classes)}
    confused = chain.from_iterable((pair.label, pair.predicted) for pair in report.confusions)
    weakest = (figures.label for figures in sorted(report.classes, key=lambda item: item.f1))
    return sorted(positions[name] for name in list(dict.fromkeys([*confused, *weakest]))[:most])

"""A classifier on two features."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats
from softmargin.data.labels import check_rows, encode, read_like, read_targets
from softmargin.selection.plots.canvas import LABEL_WIDTH, LITERAL, axes_or_new
from softmargin.selection.rendering import label_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_IN_LEGEND = 20
GRID_SIDE = 400


def plot_boundary(model: Any, X: Any, y: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a model's regions, margins (dashed) and support vectors (ringed) on ``ax``.

    X and y are the rows that it was trained on, with two features. Margins are drawn for two
    classes, and for up to ten unless the machines are pairwise, which have no single margin.
    """
    is_narrow_and_sparse = np.shape(X)[1:] == (2,) and sparse.issparse(X)
    points = np.asarray(X.toarray() if is_narrow_and_sparse else X)
    if points.shape[1:] != (2,):
        raise ValueError(f"A boundary needs exactly two features, but X has shape {np.shape(X)}.")
    if not hasattr(model, "classes_"):
        raise ValueError("A boundary needs a fitted classifier.")
    points, labels = points.astype(np.float64), read_targets(y, "y")
    check_rows(labels, len(points), "X")
    machine = getattr(model, "best_estimator_", model)
    machine = machine[-1] if hasattr(machine, "steps") else machine
    support = getattr(machine, "support_", np.zeros(0, np.intp))
    if support.max(initial=0) >= len(points):
        raise ValueError("X must be the training rows, among which the support vectors are.")

    low, high = points.min(axis=0), points.max(axis=0)
    padding = np.where(high > low, 0.1 * (high - low), 1)
    across, up = np.linspace(low - padding, high + padding, GRID_SIDE).T
    grid: Any = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    names = getattr(X, "columns", None)
    if names is not None:
        grid = type(X)(dict(zip(names, grid.T, strict=True)))
    predicted = read_like(labels, model.predict(grid), "the prediction")
    classes, codes = encode(np.concatenate([labels, predicted]))
    point_codes, regions = codes[: len(labels)], codes[len(labels) :].reshape(GRID_SIDE, -1)

    ax = axes_or_new(ax, (7.5, 5))
    colours = _class_colours(len(classes))
    extent = across[0], across[-1], up[0], up[-1]
    ax.imshow(colours[regions], origin="lower", extent=extent, aspect="auto", alpha=0.2)
    for scores, styles in _margin_fields(model, machine, grid):
        for level, style in styles.items():
            if scores.min() < level < scores.max():
                field = scores.reshape(regions.shape)
                ax.contour(across, up, field, [level], colors="k", linestyles=style, linewidths=1)
    size = float(np.clip(6000 / len(points), 4, 24))
    ax.scatter(points[:, 0], points[:, 1], s=size, c=colours[point_codes], linewidths=0, zorder=3)
    ring: dict[str, Any] = {"facecolors": "none", "edgecolors": "black", "linewidths": 0.6}
    ax.scatter(points[support, 0], points[support, 1], s=3.5 * size, zorder=4, **ring)

    entries = []
    if len(classes) <= MAX_IN_LEGEND:
        entries = [
            (ax.scatter([], [], color=colour), label_text(name, LABEL_WIDTH))
            for name, colour in zip(classes, colours, strict=True)
        ]
    if len(support):
        entries.append((ax.scatter([], [], s=80, **ring), "support vector"))
    _legend_beside(ax, entries)
    axis_names = ("feature 0", "feature 1") if names is None else [*map(label_text, names)]
    ax.set_xlabel(axis_names[0], **LITERAL)
    ax.set_ylabel(axis_names[1], **LITERAL)
    return ax


def _class_colours(count: int) -> NDArray[Any]:
    from matplotlib import colormaps

    if count <= 20:
        return np.asarray(colormaps["tab10" if count <= 10 else "tab20"](np.arange(count)))
    # Steps of the golden ratio keep consecutive classes apart.
    return np.asarray(colormaps["turbo"](np.arange(count) * 0.618034 % 1))


def _margin_fields(model: Any, machine: Any, grid: Any) -> Iterable[tuple[Floats, dict[int, str]]]:
    """Scores on the grid, with the levels at which to draw a line and the style of each."""
    count, strategy = len(model.classes_), getattr(machine, "multi_class", None)
    has_margins = count == 2 or (count <= 10 and strategy in ("ovr", "crammer_singer"))
    if not (has_margins and hasattr(model, "decision_function")):
        return []
    scores = model.decision_function(grid)
    if count == 2:
        return [(scores, {-1: "dashed", 0: "solid", 1: "dashed"})]
    second, first = np.sort(scores, axis=1)[:, -2:].T
    # Beyond the line, a row of the region's class has no slack in any machine.
    lead = first - second if strategy == "crammer_singer" else np.minimum(first, -second)
    return [(lead, {1: "dashed"})]


def _legend_beside(ax: "Axes", entries: list[tuple[Any, str]]) -> None:
    if entries:
        # The texts are set afterwards, since Matplotlib may drop one that starts with "_".
        handles, blanks = [handle for handle, _ in entries], [" "] * len(entries)
        legend = ax.legend(handles, blanks, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
        for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=name, **LITERAL)

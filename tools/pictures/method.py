"""Draw the pictures of docs/method.md, from models fitted on generated rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.datasets import make_blobs, make_moons
from style import BLUE, INK, ORANGE, PINK, save

from softmargin import SVC, LinearSVC
from softmargin.selection import split

COLOURS, MARKERS = (BLUE, ORANGE, PINK), "os^"


def panels(count: int, width: float = 8.5) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, 3))
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def draw_rows(ax: Axes, X: NDArray, y: NDArray, title: str) -> NDArray:
    """Returns a grid of points that covers the panel."""
    for label in np.unique(y):
        ax.plot(*X[y == label].T, MARKERS[label], color=COLOURS[label], markersize=3.5)
    (left, bottom), (right, top) = X.min(axis=0) - 0.5, X.max(axis=0) + 0.5
    ax.set(title=title, xticks=[], yticks=[], xlim=(left, right), ylim=(bottom, top))
    return np.stack(np.meshgrid(np.linspace(left, right, 150), np.linspace(bottom, top, 150)))


def over(grid: NDArray, function) -> NDArray:
    return function(grid.reshape(2, -1).T).reshape(grid.shape[1:])


def draw_machine(ax: Axes, X: NDArray, y: NDArray, title: str, **settings) -> SVC:
    model = SVC(tol=1e-6, **settings).fit(X, y)
    grid = draw_rows(ax, X, y, title.format(support=len(model.support_)))
    scores = over(grid, model.decision_function)
    ax.contour(*grid, scores, [-1, 0, 1], colors=INK, linestyles=["--", "-", "--"], linewidths=1)
    ax.plot(*model.support_vectors_.T, "o", color=INK, fillstyle="none", markersize=8, mew=0.7)
    return model


def margin() -> Figure:
    figure, (ax,) = panels(1, width=4.5)
    X, y = make_blobs(40, centers=[(0, 0), (5, 1.5)], cluster_std=0.8, random_state=3)
    draw_machine(ax, X, y, "The widest margin", kernel="linear", C=np.inf)
    ax.set_aspect("equal")
    return figure


def slack() -> Figure:
    figure, axes = panels(2)
    X, y = make_blobs(50, centers=[(0, 0), (3.2, 1)], random_state=4)
    for ax, C in zip(axes, (0.03, 30), strict=True):
        title = f"C = {C}: {{support}} support vectors"
        model = draw_machine(ax, X, y, title, kernel="linear", C=C)
        w, signs = model.coef_[0], 2 * y - 1
        slacks = np.maximum(0, 1 - signs * model.decision_function(X))
        for row, end in zip(X, X + np.outer(signs * slacks, w / (w @ w)), strict=True):
            ax.plot(*np.transpose([row, end]), color=PINK, linewidth=1, zorder=1)
        ax.set_aspect("equal")
    return figure


def kernels() -> Figure:
    figure, axes = panels(3)
    X, y = make_moons(90, noise=0.17, random_state=1)
    draw_machine(axes[0], X, y, "Linear: too stiff", kernel="linear")
    draw_machine(axes[1], X, y, "RBF, γ = 1", gamma=1, C=10)
    draw_machine(axes[2], X, y, "RBF, γ = 30: it memorises", gamma=30, C=10)
    return figure


def multiclass() -> Figure:
    figure, axes = panels(3)
    X, y = make_blobs(120, centers=[(-4, 0), (0, 0.4), (4, 0)], cluster_std=0.8, random_state=0)
    methods = {"ovr": "One-against-all", "ovo": "Pairwise", "crammer_singer": "Crammer–Singer"}
    for ax, (method, name) in zip(axes, methods.items(), strict=True):
        model = LinearSVC(multi_class=method).fit(X, y)
        grid = draw_rows(ax, X, y, name)
        predicted = over(grid, model.predict)
        for label, colour in enumerate(COLOURS):
            ax.contourf(*grid, predicted == label, [0.5, 1], colors=colour, alpha=0.15)
    return figure


def optimism() -> Figure:
    """The features are noise, so every model's true accuracy is 50 %."""
    draws, candidates, y = 100, 30, np.arange(1000) % 2
    train, *held_out = split(y)
    accuracies = np.empty((draws, candidates, 2))
    for draw, candidate in np.ndindex(draws, candidates):
        X = np.random.default_rng([draw, candidate]).normal(size=(len(y), 3))
        model = LinearSVC().fit(X[train], y[train])
        accuracies[draw, candidate] = [model.score(X[rows], y[rows]) for rows in held_out]
    tried = range(1, candidates + 1)
    winners = [accuracies[range(draws), accuracies[:, :n, 0].argmax(axis=1)] for n in tried]
    figure, (ax,) = panels(1, width=5.5)
    for part, name in enumerate(["on the validation rows that chose it", "on the test rows"]):
        ax.plot(tried, 100 * np.mean(winners, axis=1)[:, part], color=COLOURS[1 - part], label=name)
    ax.set(xlabel="models tried", ylabel="accuracy of the chosen model, %")
    ax.legend(frameon=False, loc="center right")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    for picture in (margin, slack, kernels, multiclass, optimism):
        save(picture, picture.__name__)

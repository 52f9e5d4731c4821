"""Draw the sweep's chart from docs/sweep.csv."""

import csv
import math
from collections import defaultdict
from statistics import geometric_mean
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from style import BLUE, DOCS, INK, ORANGE, PINK, save

NOTICEABLE = 0.1  # seconds. If neither side takes so long, nobody waits for the call.


class Kind(NamedTuple):
    name: str
    words: tuple[str, ...]  # with which its calls start
    colour: str
    marker: str


KINDS = [
    Kind("fit", ("fit", "refit", "train"), BLUE, "o"),
    Kind("predict", ("predict", "decision", "transform", "top_k", "score"), ORANGE, "D"),
    Kind("other", ("",), PINK, "^"),
]
Ratios = dict[str, list[tuple[Kind, float]]]  # by subject


def read_ratios() -> Ratios:
    """From the seconds, since the table's own ratio is rounded, at worst to 0."""
    ratios: Ratios = defaultdict(list)
    with (DOCS / "sweep.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            kind = next(kind for kind in KINDS if row["call"].lower().startswith(kind.words))
            ours, theirs = float(row["seconds"]), float(row["peer_seconds"])
            if max(ours, theirs) >= NOTICEABLE:
                ratios[row["subject"]].append((kind, theirs / ours))
    return ratios


def draw(ratios: Ratios) -> Figure:
    """The subject with the highest mean ratio is at the top."""
    subjects = sorted(ratios, key=lambda name: (geometric_mean(r for _, r in ratios[name]), name))
    figure = Figure(figsize=(8.5, 1.1 + 0.27 * len(subjects)))
    ax = figure.add_subplot()
    for number, kind in enumerate(KINDS):
        lift = 0.14 * (1 - number)  # so that one kind does not hide another
        dots = [
            (ratio, line + lift)
            for line, subject in enumerate(subjects)
            for own, ratio in ratios[subject]
            if own is kind
        ]
        if dots:
            style = {"color": kind.colour, "markersize": 4.5, "markeredgewidth": 0, "alpha": 0.85}
            ax.plot(*zip(*dots, strict=True), kind.marker, label=kind.name, **style)
    ax.set_yticks(range(len(subjects)), subjects)
    ax.set_ylim(-0.7, len(subjects) - 0.3)
    draw_scale(ax, [ratio for own in ratios.values() for _, ratio in own])
    figure.legend(loc="outside upper right", ncols=len(KINDS), frameon=False, markerscale=1.4)
    return figure


def draw_scale(ax: Axes, ratios: list[float]) -> None:
    low, high = min(*ratios, 1) / 1.3, max(*ratios, 2) * 1.3
    ax.set(xscale="log", xlim=(low, high), xlabel="times as fast as the fastest peer")
    steps = (1, 2, 5) if math.log10(high / low) < 5 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=steps, numticks=30))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:,g}×"))
    for ratio, name, dashes in [(1, "level", "solid"), (2, "goal", "dashed")]:
        ax.axvline(ratio, color=INK, linewidth=1, linestyle=dashes, zorder=1)
        ax.text(ratio, 1.005, name, transform=ax.get_xaxis_transform(), ha="center", va="bottom")
    ax.grid(axis="y", color=INK, alpha=0.25, linewidth=0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)


if __name__ == "__main__":
    save(lambda: draw(read_ratios()), "sweep")

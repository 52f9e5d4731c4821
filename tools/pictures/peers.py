"""Draw the README's chart from docs/peers.csv."""

import csv

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from style import BLUE, DOCS, INK, ORANGE, PINK, save

MARKS = {"softmargin": (BLUE, "o"), "scikit-learn": (ORANGE, "s"), "fastText": (PINK, "^")}


def draw() -> Figure:
    with (DOCS / "peers.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    figure = Figure(figsize=(5.2, 3.7))
    ax = figure.add_subplot(xscale="log", title="20 Newsgroups on two cores")
    for row in rows:
        colour, marker = MARKS[row["tool"]]
        point = float(row["seconds"]), float(row["accuracy"])
        ax.plot(*point, marker, color=colour, markersize=8)
        label = f"{row['tool']}\n{row['recipe']}"
        placing = {"textcoords": "offset points", "ha": "center", "va": "top"}
        ax.annotate(label, point, (0, -7), color=colour, fontsize=8, **placing)
    ax.set(xlabel="seconds from raw text to a model", ylabel="test accuracy, %")
    ax.margins(0.16)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
    ax.grid(color=INK, alpha=0.2, linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    save(draw, "peers")

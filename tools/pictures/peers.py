"""Draw the README's chart from docs/peers.csv."""

import csv

from matplotlib.figure import Figure
from style import BLUE, DOCS, INK, save


def draw() -> Figure:
    with (DOCS / "peers.csv").open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: float(row["accuracy"]))
    figure = Figure(figsize=(5.2, 3.2))
    figure.suptitle("20 Newsgroups, from raw text to a model on two cores")
    ax = figure.add_subplot(xticks=[])
    bars = ax.barh(
        [f"{row['tool']}\n{row['recipe']}" for row in rows],
        [float(row["seconds"]) for row in rows],
        height=0.55,
        color=[BLUE if row["tool"] == "softmargin" else INK for row in rows],
    )
    ax.bar_label(bars, [f"{row['seconds']} s" for row in rows], padding=4)
    ax.margins(x=0.2)
    accuracies = ax.secondary_yaxis("right")
    accuracies.set_yticks(range(len(rows)), [f"{row['accuracy']} % right" for row in rows])
    for axes in (ax, accuracies):
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


if __name__ == "__main__":
    save(draw, "peers")

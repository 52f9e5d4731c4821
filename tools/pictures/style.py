"""What the manual's pictures share."""

from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[2] / "docs"
INK = "#7b828c"  # A middle grey, which shows on a light page and on a dark one.
BLUE, ORANGE, PINK = "#2f8fe0", "#e8830c", "#c968b0"
INKED = ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"]
STYLE = {
    "svg.fonttype": "none",  # Text stays text, which keeps the file small.
    "svg.hashsalt": "softmargin",  # The identifiers are random otherwise.
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.parse_math": False,
    "figure.constrained_layout.use": True,
} | dict.fromkeys(INKED, INK)


def save(draw: Callable[[], Figure], name: str) -> None:
    matplotlib.rcdefaults()
    with matplotlib.rc_context(STYLE):
        metadata = {"Date": None, "Creator": None}
        draw().savefig(DOCS / "pictures" / f"{name}.svg", transparent=True, metadata=metadata)

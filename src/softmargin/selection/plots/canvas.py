"""What the plots share."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Matplotlib would read a label with two dollar signs as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LABEL_WIDTH = 28


def axes_or_new(ax: "Axes | None", size: tuple[float, float] | None = None) -> "Axes":
    if ax is not None:
        return ax
    if find_spec("matplotlib") is None:
        raise ImportError("Plots need Matplotlib: pip install 'softmargin[plot]'")
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="compressed").add_subplot()

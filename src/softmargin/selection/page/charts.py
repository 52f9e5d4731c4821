"""Charts. Places are percentages, so a chart fits any width and its text keeps its size."""

import math
from typing import Literal, NamedTuple

import numpy as np

from softmargin._core.arguments import Floats

Mark = Literal["line", "dots", "cloud"]
MAX_TICKS = 5


class Axis(NamedTuple):
    title: str
    ticks: Floats  # the first and the last are its ends
    format: str

    @staticmethod
    def over(title: str, values: Floats, *, are_shares: bool = False) -> Axis:
        """With round ticks. A constant gets room below it, unless it is 0."""
        low, high = float(values.min()), float(values.max())
        if high - low <= max(1e-9 * abs(high), 1e-300):
            low, high = (low - abs(low) / 10, high) if abs(low) > 1e-290 else (0, 1)
        least = max(high / MAX_TICKS - low / MAX_TICKS, 0.01 * are_shares)
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least * 0.999)
        ticks = step * np.arange(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)
        return Axis(title, ticks.astype(np.float64), ".0%" if are_shares else ",.7g")

    def places(self, values: Floats) -> Floats:
        return np.asarray(100 * (values - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]))

    def labels(self) -> list[tuple[float, str]]:
        """Each with its place. Long ones are thinned out."""
        names = [format(tick, self.format) for tick in self.ticks]
        stride = 2 if max(map(len, names)) > 6 else 1
        return list(zip(self.places(self.ticks).tolist(), names, strict=True))[::stride]


class Chart(NamedTuple):
    across: Axis
    up: Axis
    x: Floats
    y: Floats
    mark: Mark
    caption: str
    has_diagonal: bool

    def path(self) -> str:
        """In SVG's path notation, within a square of 100."""
        places = zip(self.across.places(self.x), self.up.places(self.y), strict=True)
        points = [f"{x:.1f} {100 - y:.1f}" for x, y in places]
        if self.mark == "line":
            return "M" + "L".join(points)
        # A stroke of almost no length with round ends is a dot that stretching leaves round.
        return "".join(f"M{point}h.01" for point in points)

"""Charts in SVG. Places are percentages, so a chart fits any width and its text keeps its size."""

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
    def over(title: str, values: Floats, *, are_shares: bool = False) -> "Axis":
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


def chart(
    across: Axis, up: Axis, x: Floats, y: Floats, mark: Mark, caption: str, *, diagonal: bool
) -> str:
    grid = [
        f'<line x1="{at:.1f}%" x2="{at:.1f}%" y2="100%"/>'
        f'<text x="{at:.1f}%" y="100%" dy="18" text-anchor="middle">{name}</text>'
        for at, name in across.labels()
    ] + [
        f'<line y1="{100 - at:.1f}%" y2="{100 - at:.1f}%" x2="100%"/>'
        f'<text x="-7" y="{100 - at:.1f}%" dy="4" text-anchor="end">{name}</text>'
        for at, name in up.labels()
    ]
    points = [f"{a:.1f} {100 - b:.1f}" for a, b in zip(across.places(x), up.places(y), strict=True)]
    # A stroke of almost no length with round ends is a dot that stretching leaves round.
    path = "M" + "L".join(points) if mark == "line" else "".join(f"M{p}h.01" for p in points)
    ideal = '<path class="ideal" d="M0 100L100 0"/>' if diagonal else ""
    margin = " roomy" if max(len(name) for _, name in up.labels()) > 5 else ""
    return (
        f'<figure class="chart{margin}"><div class="up">{up.title}</div>'
        f'<svg role="img" aria-label="{up.title} against {across.title}">{"".join(grid)}'
        f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{ideal}'
        f'<path class="{mark}" d="{path}"/></svg></svg>'
        f'<div class="across">{across.title}</div><figcaption>{caption}</figcaption></figure>'
    )

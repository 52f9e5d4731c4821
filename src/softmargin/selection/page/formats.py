"""Values as plain text, for the templates."""

from typing import Any

import numpy as np

# The policy forbids style attributes, so shares from 0 to 1 are classes that set --share.
STEPS = 100
SHARE_RULES = "".join(f".s{step}{{--share:{step / STEPS:g}}}" for step in range(STEPS + 1))


def commas(count: int) -> str:
    return f"{count:,}"


def number(amount: float, digits: int = 4) -> str:
    return format(amount, ",.0f" if 10 ** (digits - 1) < abs(amount) < 1e12 else f",.{digits}g")


def plain_number(amount: float) -> str:
    """A label or a setting. If it is whole, it keeps all its digits."""
    amount = float(amount)
    return str(int(amount)) if amount.is_integer() and abs(amount) < 1e15 else number(amount, 6)


def percent(share: float | None) -> str:
    """Never rounded to all or nothing."""
    if share is None:
        return "–"
    tenths = round(round(1000 * share, 6))  # Halves go to even, so right and wrong make 100%.
    if 0 < share < 1 and tenths in (0, 1000):
        return ">99.9%" if tenths else "<0.1%"
    return f"{tenths / 1000:.1%}"


def one_line(words: str, width: int) -> str:
    """It loses its end if it is long."""
    line = " ".join(words.split())
    return line[:width] + "…" * (len(line) > width)


def share_class(share: float) -> str:
    return f"s{round(STEPS * min(max(0.0, share), 1.0))}"


def is_several(value: Any) -> bool:
    return isinstance(value, list | tuple)


def is_real(value: Any) -> bool:
    return isinstance(value, float | np.floating)

"""Text that has two readings, as 1,234 and 01/02/2024 do."""

from collections.abc import Iterable


def evident(readings: Iterable[tuple[object, object]]) -> int | None:
    """Which of the two readings more values allow. None in a pair is a reading that fails."""
    lead = sum((first is not None) - (second is not None) for first, second in readings)
    return None if lead == 0 else int(lead < 0)


def is_ambiguous(readings: tuple[object, object]) -> bool:
    first, second = readings
    is_nan = first != first
    return first is not None and second is not None and first != second and not is_nan

"""What a reader skipped or assumed."""

from collections.abc import Sequence

MAX_PLACES = 3  # In one note.
EMPTY_ROWS = "Skipped empty rows"


class Notes:
    """Each message once, with the first few places."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[int, list[str]]] = {}

    def add(self, message: str, place: str | None = None) -> None:
        count, places = self._found.get(message, (0, []))
        if place and count < MAX_PLACES:
            places.append(place)
        self._found[message] = count + 1, places

    def add_lines(self, message: str, numbers: Sequence[int]) -> None:
        count, places = self._found.get(message, (0, []))
        places += [f"line {number}" for number in numbers[: MAX_PLACES - len(places)]]
        if numbers:
            self._found[message] = count + len(numbers), places

    def drain(self) -> list[str]:
        found, self._found = self._found, {}
        notes = []
        for message, (count, places) in found.items():
            more = f" and {count - len(places):,} more" if count > len(places) else ""
            notes.append(f"{message}: {', '.join(places)}{more}." if places else f"{message}.")
        return notes

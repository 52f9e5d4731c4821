"""Dates as people write them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    month[:length]: number
    for number, month in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, None)
}
_ZONE_HOURS = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8}
_ZONE_HOURS |= {"pdt": -7, "cet": 1, "cest": 2, "utc": 0, "gmt": 0, "z": 0}
_ISO = re.compile(r"\d{4}(-\d\d-\d\d|-?W\d\d|\d{4}[T ]\d)")
_CLOCK = re.compile(
    r"(?:t|\bat |\b)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    rf"(?:\s*(?P<half>[ap])\.?m\.?)?(?:\s*(?P<zone>{'|'.join(_ZONE_HOURS)}))?"
    r"(?:\s*(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?\b)?"
)
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b( of)?")
_FIELD = re.compile(r"[^-/.,\s年月日]+")
# 1.2.10 is a version and 1,2,10 a list.
_ALL_DIGITS = re.compile(
    r"\d+([-/])\d+\1\d+|\d{4}[-/]\d\d|\d{4}\. ?\d+\. ?\d+\.?|\d+\. ?\d+\. ?\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d{4}年\d+月(\d+日)?"
)
MAX_LENGTH = 64


def read_date(text: str) -> tuple[datetime | None, datetime | None]:
    """The time if the day comes first, and if the month does. None where it cannot be one."""
    text = text.strip()
    if _ISO.match(text):
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            return time, time
    if len(text) > MAX_LENGTH:
        return None, None
    text = _FILLER.sub("", text.lower())
    if clock := _CLOCK.search(text):
        text = text.replace(clock[0], " ")
    text = text.strip(", ")
    return _time(text, clock, day_first=True), _time(text, clock, day_first=False)


def _time(text: str, clock: re.Match[str] | None, day_first: bool) -> datetime | None:
    fields = _FIELD.findall(text)
    names = [field for field in fields if field in _MONTH_NUMBERS]
    digits = [field for field in fields if field not in _MONTH_NUMBERS]
    match names, digits:
        case [name], [year] if len(year) == 4:
            month, day = str(_MONTH_NUMBERS[name]), "1"
        case [name], [day, year]:
            month = str(_MONTH_NUMBERS[name])
            if len(day) == 4:
                day, year = year, day
        case [], [year, month, *rest] if len(year) == 4 and _ALL_DIGITS.fullmatch(text):
            day = rest[0] if rest else "1"
        case [], [day, month, year] if _ALL_DIGITS.fullmatch(text):
            if not day_first:
                day, month = month, day
        case _:
            return None
    with suppress(ValueError, OverflowError):
        century = {4: 0, 2: 1900 if int(year) >= 69 else 2000}.get(len(year))  # As POSIX has it.
        if century is not None:
            date = datetime(century + int(year), int(month), int(day))
            return date.replace(tzinfo=_zone(clock)) + _since_midnight(clock) if clock else date
    return None


def _since_midnight(clock: re.Match[str]) -> timedelta:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    return timedelta(hours=hour, minutes=int(clock["minute"]), seconds=float(clock["second"] or 0))


def _zone(clock: re.Match[str]) -> timezone | None:
    if not clock["zone"] and not clock["sign"]:
        return None
    shift = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    named = timedelta(hours=_ZONE_HOURS.get(clock["zone"], 0))
    return timezone(named - shift if clock["sign"] == "-" else named + shift)

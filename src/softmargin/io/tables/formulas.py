"""Keeping a spreadsheet from running the text in a CSV file, in a way that can be undone."""

import re

from softmargin.io.tables.numbers import PLAIN

# Text that looks guarded is guarded again, so that it comes back as it was.
FORMULA = re.compile(rf"'*+(?!{PLAIN.pattern}\Z)[-=+@\t\r\n]")
GUARDED = re.compile(r"'[-=+@\t\r\n]")


def guarded(text: str) -> str:
    return "'" + text if FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and FORMULA.match(text) else text

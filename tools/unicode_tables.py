"""Write csrc/text/unicode_tables.inc. Needs Python 3.15, whose Unicode version is the pinned one.

Saved models depend on these tables. A change needs a new TOKENIZER_VERSION, beside the old one.
"""

import sys
import textwrap
import unicodedata as ucd
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

VERSION = "17.0.0"
TARGET = Path(__file__).parents[1] / "csrc" / "text" / "unicode_tables.inc"

IDEOGRAPHIC_BLOCKS = ("CJK Unified", "CJK Compatibility Ideographs", "Tangut", "Nushu", "Yi Syl")
UNSPACED_BLOCKS = ("Thai", "Lao", "Khmer", "Myanmar", "Tai Le", "New Tai Lue", "Tai Tham")
UNSPACED_BLOCKS += ("Tai Viet", "Javanese", "Balinese", "Ahom", "Hiragana", "Bopomofo")
JOINERS, LONG_VOWELS, ZERO_WIDTH_SPACE = "\u200c\u200d", "\u30fc\uff70", "\u200b"

CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1)]
PAIRS = {
    tuple(chr(int(part, 16)) for part in parts): c
    for c in CHARACTERS
    if len(parts := ucd.decomposition(c).split()) == 2
    and "<" not in parts[0]
    and ucd.is_normalized("NFC", c)
    and ucd.block(c) != "Hangul Syllables"
}
SECONDS = {second for _, second in PAIRS}


def kind(c: str) -> str:
    category, block = ucd.category(c), ucd.block(c)
    if (
        category[0] == "M"
        or c in JOINERS + LONG_VOWELS
        or ucd.grapheme_cluster_break(c) == "Extend"
    ):
        return "mark"
    if ucd.grapheme_cluster_break(c) == "Regional_Indicator":
        return "flag"
    if ucd.extended_pictographic(c):
        return "emoji"
    # Planes 2 and 3 are reserved for ideographs, so later ones are tokens already.
    if ord(c) >> 16 in (2, 3) or block.startswith(IDEOGRAPHIC_BLOCKS) or c in "々〆〇":
        return "ideograph"
    if category[0] == "L" and block.startswith(UNSPACED_BLOCKS):
        return "unspaced"
    if category[0] == "L" and (block.startswith("Katakana") or "KATAKANA" in ucd.name(c, "")):
        return "katakana"
    if category[0] in "LN" or category == "Pc":
        return "letter"
    return "punctuation" if category[0] in "PS" else "gap"


def is_invisible(c: str) -> bool:
    """Soft hyphens, direction marks and variation selectors, which change no word."""
    is_format = ucd.category(c) == "Cf" and ucd.grapheme_cluster_break(c) == "Control"
    return (is_format and c != ZERO_WIDTH_SPACE) or "VARIATION SELECTOR" in ucd.name(c, "")


def flags(c: str) -> str:
    # Python shows the two case properties only through the way it lowers a final sigma.
    is_cased = (c + "Σ").lower()[-1] == "ς"
    combines = ucd.normalize("NFD", c)[0] in SECONDS or ucd.grapheme_cluster_break(c) in ("V", "T")
    truths = {
        "W": c.isalnum() or c == "_",
        "S": c.isspace(),
        "C": is_cased,
        "I": not is_cased and ("A" + c + "Σ").lower()[-1] == "ς",
        "D": not ucd.is_normalized("NFKD", c),
        "U": combines or ucd.combining(c) or not ucd.is_normalized("NFC", c) or is_invisible(c),
        "X": is_invisible(c),
    }
    return "|".join(name for name, holds in truths.items() if holds) or "0"


def record(c: str) -> str:
    return f"{{{kind(c)},{flags(c)},{ucd.combining(c)},{ord(c.lower()[0]) - ord(c)}}}"


def decompositions() -> Iterable[str]:
    """One step for each character but the Hangul syllables, which follow a formula."""
    for c in CHARACTERS:
        if (parts := ucd.decomposition(c).split()) and ucd.block(c) != "Hangul Syllables":
            is_canonical = "<" not in parts[0]
            text = "".join(f"\\x{part.lstrip('0')}" for part in parts[not is_canonical :])
            yield f'{{0x{ord(c):X},{int(is_canonical)},U"{text}"}}'


def table(declaration: str, items: Iterable[str]) -> str:
    body = textwrap.fill(", ".join(items), 100, break_long_words=False, break_on_hyphens=False)
    return f"constexpr {declaration}[] = {{\n{body}}};\n"


def main() -> None:
    if ucd.unidata_version != VERSION:
        sys.exit(f"This Python has Unicode {ucd.unidata_version}, not {VERSION}.")
    runs = [(ord(next(run)), key) for key, run in groupby(CHARACTERS, record)]
    numbers = {key: at for at, key in enumerate(dict.fromkeys(key for _, key in runs))}
    pairs = (f"{{0x{ord(a):X},0x{ord(b):X},0x{ord(c):X}}}" for (a, b), c in sorted(PAIRS.items()))
    sections = [
        f"// Written by tools/unicode_tables.py from Unicode {VERSION}, © Unicode, Inc.,\n"
        "// under the Unicode License v3 (https://www.unicode.org/license.txt).\n",
        table("Character kCharacters", numbers),
        table("Run kRuns", (f"{{0x{first:X},{numbers[key]}}}" for first, key in runs)),
        table("Decomposition kDecompositions", decompositions()),
        table("Composition kCompositions", pairs),
    ]
    TARGET.write_text("\n".join(sections), encoding="utf-8")


if __name__ == "__main__":
    main()

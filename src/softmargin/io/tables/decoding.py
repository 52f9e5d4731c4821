"""Bytes as text, in an encoding that is named or evident. A doubtful one is refused."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from softmargin.io.streams import in_whole_lines
from softmargin.io.tables.notes import Notes

UTF_8, WESTERN = "utf-8", "cp1252"
WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# Only Windows-1252 is read unasked. The others are here to be told from it, and suggested.
LEGACY = (
    *(WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("koi8-r", "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949", "mac-roman", "cp850"),
)
MIN_TELLING_BYTES = 8  # In fewer, chardet finds any language.
MAX_MOJIBAKE = 0.05  # Scraped text often holds a little UTF-8 that was garbled before it was saved.
WESTERN_ODDS = 2  # How much likelier another encoding must be, to cast doubt on Windows-1252.

# UTF-8 that Western text does not spell by chance: an accent, a symbol, or two letters in a row.
_EVIDENT_UTF_8 = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}|\xf0\x9f"
    rb"|(?:[\xc6-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){2}"
)
_PUNCTUATION = "‘’“”„–—…•€£°™®©«»×´·±§\xa0".encode(WESTERN)  # Which shows no language.
_FOREIGN_WORD = re.compile(rb"[\xb0-\xff]{4,}")  # Western words have ASCII among their accents.


def decoded(
    blocks: Iterable[bytes], name: str, encoding: str | None, notes: Notes
) -> Iterator[str]:
    """Text without its byte-order mark."""
    decoder = _Decoder(name, encoding, notes)
    texts = map(decoder.decode, chain(filter(None, in_whole_lines(blocks, name)), [b""]))
    yield next(texts).removeprefix("\ufeff")
    yield from texts


class _Decoder:
    """ASCII says nothing of the encoding, so the choice waits for the first other byte."""

    def __init__(self, name: str, encoding: str | None, notes: Notes) -> None:
        self.name, self.encoding, self.notes = name, encoding, notes
        self.codec = codecs.getincrementaldecoder(encoding)() if encoding else None
        self.line = 1
        self.western_line: int | None = None  # The first that is not UTF-8, after a guess.
        self.high_bytes = self.utf_8_bytes = 0  # Since that guess.

    def decode(self, block: bytes) -> str:
        """Whole lines, or no bytes at the end."""
        if not self.codec and not (block.isascii() and 0 not in block[:4]):
            self.encoding = self._detect(block)
            self.codec = codecs.getincrementaldecoder(self.encoding)()
        elif self.western_line:
            self._check_western(block)
        try:
            text = self.codec.decode(block, final=not block) if self.codec else block.decode()
        except UnicodeError as error:
            line = self._line_at(block, getattr(error, "start", 0))
            raise self._refusal(line, f"this is not {self.encoding} text", block) from None
        self.line += text.count("\n") or text.count("\r")
        return text

    def _detect(self, block: bytes) -> str:
        if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in block[:4]:
            encoding = next(iter(_confidences(block[: len(block) // 4 * 4], WIDE)), UTF_8)
            self.notes.add(f"Read the text as {encoding}; `encoding` sets another")
            return encoding
        try:
            block.decode()
            return UTF_8
        except UnicodeDecodeError as error:
            self.western_line = self._line_at(block, error.start)
        if _is_mostly_utf_8(block):
            self.western_line = None
            return UTF_8
        if _is_other_than_western(_telling_lines(block)):
            raise self._refusal(self.western_line, "this is not UTF-8 or Windows-1252 text", block)
        self._check_western(block)
        place = f"line {self.western_line} of {Path(self.name).name}"
        self.notes.add(f"Read text that is not UTF-8 as {WESTERN}; `encoding` sets another", place)
        return WESTERN

    def _check_western(self, block: bytes) -> None:
        """Windows-1252 takes nearly any bytes, so it needs a check that the others do not."""
        if block.isascii():
            return
        high_bytes, words = _count_high(block), list(_FOREIGN_WORD.finditer(block))
        if 2 * sum(len(word[0]) for word in words) > high_bytes and not _is_mostly_utf_8(block):
            line = self._line_at(block, words[0].start())
            raise self._refusal(line, "this is not UTF-8 or Windows-1252 text", block)
        found = list(_EVIDENT_UTF_8.finditer(block))
        self.high_bytes += high_bytes
        self.utf_8_bytes += sum(len(one[0]) for one in found)
        if not found:
            return
        line = self._line_at(block, found[0].start())
        if self.utf_8_bytes > MAX_MOJIBAKE * self.high_bytes:
            raise ValueError(
                f"{self.name}, line {self.western_line}: this is not UTF-8 text, but line {line} "
                "has some. Correct the line. If the whole file is Windows-1252, set "
                f'`encoding="{WESTERN}"`.'
            )
        self.notes.add("Found characters that look garbled, as Ã© does", f"line {line}")

    def _line_at(self, block: bytes, position: int) -> int:
        return self.line + (block.count(b"\n", 0, position) or block.count(b"\r", 0, position))

    def _refusal(self, line: int, problem: str, block: bytes) -> ValueError:
        advice = "Correct the line, or name the file's encoding with `encoding`."
        if self.western_line or not (self.encoding in WIDE or _is_mostly_utf_8(block)):
            likeliest = next(iter(_confidences(_telling_lines(block), LEGACY)), "latin-1")
            advice = f'Name the file\'s encoding with `encoding`. It may be "{likeliest}".'
        return ValueError(f"{self.name}, line {line}: {problem}. {advice}")


def _is_other_than_western(sample: bytes) -> bool:
    confidences = _confidences(sample, LEGACY)
    best, western = next(iter(confidences), WESTERN), confidences.get(WESTERN)
    if (
        western is not None
        and _count_high(sample.translate(None, _PUNCTUATION)) < MIN_TELLING_BYTES
    ):
        return False
    is_likelier = confidences.get(best, 0) > WESTERN_ODDS * (western or 0)
    return is_likelier and sample.decode(best, "replace") != sample.decode(WESTERN, "replace")


def _count_high(content: bytes) -> int:
    """The bytes that are not ASCII."""
    return len(content) - len(content.decode("ascii", "ignore"))


def _is_mostly_utf_8(block: bytes) -> bool:
    """Whether its valid characters beyond ASCII outnumber its stray bytes."""
    text = block.decode(errors="ignore")
    characters, strays = (
        len(text) - len(text.encode("ascii", "ignore")),
        len(block) - len(text.encode()),
    )
    return block.startswith(codecs.BOM_UTF8) or characters > strays or not strays


def _telling_lines(block: bytes) -> bytes:
    lines = block.splitlines()
    return b"\n".join(line for line in lines if not line.translate(None, _PUNCTUATION).isascii())


def _confidences(sample: bytes, encodings: tuple[str, ...]) -> dict[str, float]:
    """Of the encodings that can read the sample, the likeliest first."""
    import chardet

    found = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=max(len(sample), 1),
        compat_names=False,
        include_encodings=encodings,
        no_match_encoding=None,
        empty_input_encoding=None,
    )
    return {one["encoding"]: one["confidence"] for one in found if one["encoding"]}

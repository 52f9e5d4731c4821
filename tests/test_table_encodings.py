"""Text is read in its own encoding or refused. It is never garbled."""

import re

import pytest
from tables import read

from softmargin.io import streams

WESTERN = ["café", "£5 off", "it’s “fine” – ok…", "„Spaß“ für", "«\xa0été\xa0»", "a\xa0b", "™ ®"]
OTHERS = [
    ("cp1251", "Спасибо за заказ"),
    ("koi8-r", "Спасибо за заказ"),
    ("gbk", "质量很好，物流很快"),
    ("shift_jis", "こんにちは、配送が遅い"),
    ("euc-kr", "배송이 늦어요"),
    ("cp1250", "Dziękuję, przesyłka nie dotarła"),
    ("cp1253", "καλημέρα σας"),
    ("cp1254", "Teşekkür ederim, kargo ulaşmadı"),
    ("mac-roman", "Müller, größer für"),
]


def lines(content, **options):
    return read(content, format="lines", **options).texts("text")


@pytest.mark.parametrize("text", WESTERN)
def test_windows_1252(text):
    texts = [f"order {number} is late {text}" for number in range(20)]
    assert lines("\n".join(texts).encode("cp1252")) == texts


@pytest.mark.parametrize(("encoding", "text"), OTHERS)
def test_another_encoding_is_refused_with_a_name_that_works(encoding, text):
    texts = ["plain", *(f"order {number} is late {text}" for number in range(20))]
    content = "\n".join(texts).encode(encoding)
    with pytest.raises(ValueError, match=r"line 2: .*`encoding`") as refusal:
        lines(content)
    assert lines(content, encoding=re.findall('"(.*)"', str(refusal.value))[0]) == texts


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
@pytest.mark.parametrize("accents", [1, 30])
@pytest.mark.parametrize("text", ["café", "привет", "it’s", "很好"])
@pytest.mark.parametrize("stray", [b"\xe9", b"\x81"])
def test_a_stray_byte_in_utf_8_is_named(monkeypatch, block_bytes, accents, text, stray):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    good, bad = f"{text}\n".encode() * accents, b"plain\n" * 9 + b"a " + stray + b" b\n"
    for content, line in (good + bad, accents + 10), (bad + b"plain\n" * 9 + good, 10):
        with pytest.raises(ValueError, match=f"line {line}: this is not"):
            lines(content)


def test_text_that_was_garbled_before_it_was_saved_is_kept():
    texts = ["déjà vu"] * 100 + ["cafÃ©"]
    table = read("\n".join(texts).encode("cp1252"), format="lines")
    assert (table.texts("text"), table.notes[-1][-9:]) == (texts, "line 101.")


def test_another_script_is_noticed_late(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 16)
    with pytest.raises(ValueError, match=r"line 11: .*`encoding`"):
        lines(("it’s\n" + "plain\n" * 9 + "Спасибо за заказ\n").encode("cp1251"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("block_bytes", range(6, 14))
def test_a_block_may_end_inside_a_character(monkeypatch, encoding, block_bytes):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    assert lines("ab\ncafé€😀\nnaïve\n".encode(encoding)) == ["ab", "café€😀", "naïve"]

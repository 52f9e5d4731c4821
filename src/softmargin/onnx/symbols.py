"""Texts as one vector of integer symbols, lowered and stripped of accents, inside a graph."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from softmargin.io.onnx_models.graph import INT64, Graph
from softmargin.onnx import characters
from softmargin.onnx.characters import CASE_IGNORABLE, CASED, UNCASED, codes_of

# A gap is a character between tokens. All that no term has are the same to the model.
NOTHING, END_OF_TEXT, GAP, OTHER = range(4)
CASE_CLASSES = 3


class Alphabet:
    """Gives a symbol of its own to each character of the terms."""

    def __init__(self, terms: Iterable[str], is_token_character: NDArray[np.bool_]) -> None:
        own = np.unique(codes_of("".join(terms)))
        own = own[is_token_character[own]]
        self.size = OTHER + 1 + len(own)
        self.by_code = np.where(is_token_character, OTHER, GAP)
        self.by_code[own] = np.arange(OTHER + 1, self.size)

    def spell(self, text: str) -> list[int]:
        return list(self.by_code[codes_of(text)].tolist())


def read_symbols(
    graph: Graph, texts: str, alphabet: Alphabet, lowercase: bool, strip_accents: str | None
) -> str:
    """The texts one after another, each as GAP, its symbols, GAP and END_OF_TEXT."""
    spellings, spelling_by_code = _spellings(alphabet, lowercase, strip_accents)
    sigma, final_sigma = alphabet.spell("σς")
    minds_sigma = lowercase and strip_accents != "ascii" and sigma != final_sigma
    # A character's kind holds its spelling and its case class. A symbol is its own spelling.
    kind_by_code = CASE_CLASSES * spelling_by_code
    if minds_sigma:
        kind_by_code += characters.case_classes()
        spellings = np.vstack([spellings, spellings[sigma]])
        kind_by_code[ord("Σ")] = CASE_CLASSES * (len(spellings) - 1) + CASED

    kinds = _read_kinds(graph, texts, kind_by_code)
    rows = graph.op("Div", kinds, CASE_CLASSES)
    if minds_sigma:
        is_final = _ends_word(graph, graph.op("Mod", kinds, CASE_CLASSES))
        is_capital_sigma = graph.op("Equal", rows, len(spellings) - 1)
        rows = graph.op("Where", graph.op("And", is_capital_sigma, is_final), final_sigma, rows)
    return _without_nothing(graph, graph.op("Gather", spellings, rows))


def by_text(graph: Graph, symbols: str) -> str:
    """Texts × positions, padded with NOTHING."""
    is_end = graph.op("Equal", symbols, END_OF_TEXT)
    positions = graph.op("Range", 0, graph.op("Size", symbols), 1)
    rows = graph.op("CumSum", graph.cast(is_end, INT64), 0, exclusive=1)
    ends = graph.op("Compress", positions, is_end, axis=0)
    starts = graph.op("Concat", [0], graph.op("Add", ends, 1), axis=0)
    columns = graph.op("Sub", positions, graph.op("Gather", starts, rows))
    width = graph.reduce("ReduceMax", columns, 0)
    shape = graph.op("Concat", graph.op("Shape", ends), graph.op("Add", width, 1), axis=0)
    places = graph.op("Concat", *(graph.op("Unsqueeze", at, [1]) for at in (rows, columns)), axis=1)
    return graph.op("ScatterND", graph.op("Expand", NOTHING, shape), places, symbols)


def previous(graph: Graph, values: str) -> str:
    return graph.op("Slice", graph.op("Pad", values, [1, 0]), [0], [-1])


def following(graph: Graph, values: str) -> str:
    return graph.op("Slice", graph.op("Pad", values, [0, 1]), [1], [np.iinfo(np.int64).max])


def lookup(graph: Graph, keys: str, table: dict[int, int] | dict[str, int], default: int) -> str:
    keys_name = "keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s"
    pairs = {keys_name: list(table), "values_int64s": list(table.values())}
    return graph.op("LabelEncoder", keys, domain="ai.onnx.ml", default_int64=default, **pairs)


def _spellings(
    alphabet: Alphabet, lowercase: bool, strip_accents: str | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The distinct rows of symbols that characters become, and each code's row."""
    codes, starts, lengths = characters.replacements(lowercase, strip_accents)
    symbols = alphabet.by_code[codes]
    rows: dict[tuple[int, ...], int] = {(symbol,): symbol for symbol in range(alphabet.size)}
    row_by_code = np.where(lengths == 0, NOTHING, symbols[starts])
    for code in np.flatnonzero(lengths > 1):
        spelling = tuple(symbols[starts[code] : starts[code] + lengths[code]].tolist())
        row_by_code[code] = rows.setdefault(spelling, len(rows))
    width = max(map(len, rows))
    return np.array([row + (NOTHING,) * (width - len(row)) for row in rows]), row_by_code


def _read_kinds(graph: Graph, texts: str, kind_by_code: NDArray[np.int64]) -> str:
    usual = int(np.bincount(kind_by_code).argmax())
    is_listed = kind_by_code != usual
    is_listed[characters.SURROGATES] = False
    table = {chr(code): int(kind_by_code[code]) for code in np.flatnonzero(is_listed).tolist()}
    # To this operator, the expression "." asks for every character, line breaks included.
    settings = {"tokenexp": ".", "mark": 0, "mincharnum": 1, "pad_value": ""}
    cut = graph.op("Tokenizer", texts, domain="com.microsoft", **settings)
    kinds = lookup(graph, cut, table | {"": NOTHING}, usual)
    kinds = graph.op("Pad", kinds, [0, 1, 0, 1], CASE_CLASSES * GAP)
    kinds = graph.op("Pad", kinds, [0, 0, 0, 1], CASE_CLASSES * END_OF_TEXT)
    return _without_nothing(graph, kinds)


def _ends_word(graph: Graph, case_classes: str) -> str:
    """Whether a cased character comes before each one and none after, ignorable ones aside."""
    counts = graph.op("Not", graph.op("Equal", case_classes, CASE_IGNORABLE))
    counted = graph.op("Compress", case_classes, counts, axis=0)
    is_end = graph.op(
        "And",
        graph.op("Equal", previous(graph, counted), CASED),
        graph.op("Equal", following(graph, counted), UNCASED),
    )
    ranks = graph.op("CumSum", graph.cast(counts, INT64), 0, exclusive=1)
    return graph.op("Gather", is_end, ranks)


def _without_nothing(graph: Graph, matrix: str) -> str:
    vector = graph.op("Reshape", matrix, [-1])
    return graph.op("Compress", vector, graph.op("Greater", vector, NOTHING), axis=0)

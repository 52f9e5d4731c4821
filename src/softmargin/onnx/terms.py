"""Counting a vocabulary's terms inside a graph.

ONNX cannot join characters into strings. So a term is found as a run of symbols: the word
"cat" as the five symbols GAP c a t GAP.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from softmargin.io.onnx_models.graph import DOUBLE, INT64, Graph
from softmargin.onnx.characters import CODE_COUNT, token_characters
from softmargin.onnx.symbols import (
    GAP,
    OTHER,
    Alphabet,
    by_text,
    following,
    lookup,
    previous,
    read_symbols,
)

Runs = list[list[int] | None]  # each term's symbols, or None if no text can give it


@dataclass(frozen=True)
class Counting:
    terms: list[str]
    ngram_range: tuple[int, int]
    lowercase: bool
    strip_accents: str | None

    def words(
        self,
        graph: Graph,
        texts: str,
        is_token_character: NDArray[np.bool_],
        stop_words: Collection[str],
        *,
        drops_single_characters: bool,
    ) -> str:
        alphabet = Alphabet([*self.terms, *stop_words], is_token_character)
        symbols = self._symbols(graph, texts, alphabet)
        if drops_single_characters:
            is_alone = graph.op(
                "And",
                _is_gap(graph, previous(graph, symbols)),
                _is_gap(graph, following(graph, symbols)),
            )
            is_single = graph.op("And", is_alone, _is_in_token(graph, symbols))
            symbols = graph.op("Where", is_single, GAP, symbols)
        if stop_runs := [run for run in map(alphabet.spell, stop_words) if run and GAP not in run]:
            symbols = graph.op(
                "Where", _is_in_word_of(graph, symbols, sorted(stop_runs)), GAP, symbols
            )

        runs: Runs = []
        for term in self.terms:
            run, spaces = alphabet.spell(term), term.count(" ")
            is_possible = run.count(GAP) == spaces and self._is_in_range(spaces + 1)
            runs.append([GAP, *run, GAP] if is_possible else None)
        return _count(graph, _single_gaps(graph, symbols), runs)

    def characters_in_words(self, graph: Graph, texts: str) -> str:
        alphabet = Alphabet(self.terms, token_characters(str.split))
        runs: Runs = []
        for term in self.terms:
            run = alphabet.spell(term)
            # A word that is too short, even with a space on either side, is one term.
            is_short_word = 2 < len(term) < self.ngram_range[0] and term[0] == term[-1] == " "
            is_in_one_word = run.count(GAP) == term.count(" ") and GAP not in run[1:-1]
            fits = is_short_word or self._is_in_range(len(term))
            runs.append(run if fits and is_in_one_word else None)
        counts = _count(graph, _single_gaps(graph, self._symbols(graph, texts, alphabet)), runs)
        # Each word has two spaces of its own, but n words have n + 1 gaps.
        is_space = np.array([run == [GAP] for run in runs], np.float64)
        return graph.op("Mul", graph.op("Sub", counts, is_space), 1 + is_space)

    def characters(self, graph: Graph, texts: str) -> str:
        spaces = "".join(map(chr, np.flatnonzero(~token_characters(str.split)).tolist()))
        alphabet = Alphabet([*self.terms, spaces], np.ones(CODE_COUNT, bool))
        symbols = self._symbols(graph, texts, alphabet)
        # Two or more white-space characters become one space.
        is_space = np.isin(np.arange(alphabet.size), alphabet.spell(spaces))
        before, own, after = (
            graph.op("Gather", is_space, values)
            for values in (previous(graph, symbols), symbols, following(graph, symbols))
        )
        symbols = graph.op("Where", graph.op("And", own, after), alphabet.spell(" "), symbols)
        symbols = _without(graph, symbols, graph.op("And", own, before))
        runs = [alphabet.spell(t) if self._is_in_range(len(t)) else None for t in self.terms]
        return _count(graph, symbols, runs)

    def _symbols(self, graph: Graph, texts: str, alphabet: Alphabet) -> str:
        return read_symbols(graph, texts, alphabet, self.lowercase, self.strip_accents)

    def _is_in_range(self, size: int) -> bool:
        return self.ngram_range[0] <= size <= self.ngram_range[1]


def _is_gap(graph: Graph, symbols: str) -> str:
    return graph.op("Equal", symbols, GAP)


def _is_in_token(graph: Graph, symbols: str) -> str:
    return graph.op("GreaterOrEqual", symbols, OTHER)


def _without(graph: Graph, symbols: str, is_dropped: str) -> str:
    return graph.op("Compress", symbols, graph.op("Not", is_dropped), axis=0)


def _single_gaps(graph: Graph, symbols: str) -> str:
    follows_gap = _is_gap(graph, previous(graph, symbols))
    return _without(graph, symbols, graph.op("And", _is_gap(graph, symbols), follows_gap))


def _is_in_word_of(graph: Graph, symbols: str, words: list[list[int]]) -> str:
    """For each symbol. All tokens walk down a trie of the words together, a symbol at a step."""
    is_in_token = _is_in_token(graph, symbols)
    is_start = graph.op("And", is_in_token, _is_gap(graph, previous(graph, symbols)))
    starts = graph.op("Reshape", graph.op("NonZero", is_start), [-1])
    steps = 1 + max(map(len, words))
    padded = graph.op("Pad", symbols, [0, steps])

    # A token's state is a number to which its next symbol is added to give a key.
    stride, lost = 1 + max(map(max, words)), -(2**32)
    symbols_known = graph.op("Where", graph.op("Less", padded, stride), padded, OTHER)
    states, word_states = graph.op("Mul", starts, 0), [0] * len(words)
    is_word = graph.op("Less", starts, 0)
    for step in range(steps):
        table: dict[int, int] = {}
        for at, word in enumerate(words):
            if step < len(word):
                key = word_states[at] + word[step]
                word_states[at] = table.setdefault(key, stride * len(table))
            elif step == len(word):
                table[word_states[at] + GAP] = lost - 1
        own = graph.op("Gather", symbols_known, graph.op("Add", starts, step))
        states = lookup(graph, graph.op("Add", states, own), table, lost)
        is_word = graph.op("Or", is_word, graph.op("Equal", states, lost - 1))

    tokens_so_far = graph.op("CumSum", graph.cast(is_start, INT64), 0)
    is_own_word = graph.op("Gather", graph.op("Concat", [False], is_word, axis=0), tokens_so_far)
    return graph.op("And", is_in_token, is_own_word)


def _count(graph: Graph, symbols: str, runs: Runs) -> str:
    """Texts × terms."""
    pool = [run or [-1 - column] for column, run in enumerate(runs)]  # No symbol is negative.
    lengths = np.array(list(map(len, pool)))
    order = lengths.argsort(kind="stable").tolist()
    ends = (np.bincount(lengths) * np.arange(lengths.max() + 1)).cumsum()
    counts = graph.op(
        "TfIdfVectorizer",
        by_text(graph, symbols),
        mode="TF",
        min_gram_length=1,
        max_gram_length=int(lengths.max()),
        max_skip_count=0,
        pool_int64s=list(chain.from_iterable(pool[column] for column in order)),
        ngram_counts=ends[:-1].tolist(),  # where the runs of each length start in the pool
        ngram_indexes=order,
    )
    return graph.cast(counts, DOUBLE)

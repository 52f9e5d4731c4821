"""A table's columns as a graph, each from a vector of cells to its rows × features."""

from functools import cache, reduce

import numpy as np

from softmargin.io.onnx_models.graph import DOUBLE, Graph
from softmargin.io.onnx_models.spellings import category_patterns
from softmargin.models.columns import Category, Number

UNSEEN = -1


def number_features(graph: Graph, column: Number, cells: str, *, allows_missing: bool) -> str:
    values = graph.op("Unsqueeze", cells, [1])
    scaled = graph.op("Mul", graph.op("Sub", values, float(column.centre)), float(column.factor))
    if not allows_missing:
        return scaled
    is_missing = graph.op("IsNaN", values)
    if not column.mark:
        return graph.op("Where", is_missing, 0.0, scaled)
    return graph.op("Where", is_missing, [0.0, column.mark], graph.op("Mul", scaled, [1.0, 0.0]))


def category_features(graph: Graph, column: Category, cells: str) -> str:
    distinct, _, distinct_of_row = graph.op_with_outputs("Unique", 3, cells)

    @cache
    def matches(pattern: str) -> str:
        return graph.op("RegexFullMatch", distinct, pattern=pattern)

    tests = [*category_patterns(column.categories), (("(?s).*",), UNSEEN)]
    passes = [
        reduce(lambda one, other: graph.op("And", one, other), map(matches, patterns))
        for patterns, _ in tests
    ]
    table = graph.op("Reshape", graph.op("Concat", *passes, axis=0), [len(tests), -1])
    first_passed = graph.op("ArgMax", graph.cast(table, DOUBLE), axis=0, keepdims=0)
    positions = graph.op("Gather", [position for _, position in tests], first_passed)
    by_row = graph.op("Unsqueeze", graph.op("Gather", positions, distinct_of_row), [1])
    is_own = graph.op("Equal", by_row, np.arange(len(column.categories)))
    return graph.op("Where", is_own, float(column.mark), 0.0)

from libc.stdint cimport int32_t, int64_t
from libcpp cimport bool
from libcpp.string cimport string
from libcpp.string_view cimport string_view
from libcpp.vector cimport vector

from softmargin._core.base cimport MatrixView, address_of, view_of

import numpy as np

from softmargin._core.arguments import BadLine, ParsedRows


cdef extern from "io/svmlight_parser.hpp" namespace "softmargin" nogil:
    cdef cppclass ParseOptions:
        int first_index
        bool single_precision, needs_query_ids

    cdef cppclass Parsed "softmargin::ParsedRows":
        vector[int64_t] lines, label_counts, sizes, query_ids
        vector[double] labels, values
        vector[int32_t] columns
        int64_t width, lines_read
        string fault, culprit

    Parsed parse "softmargin::parse_svmlight"(string_view, ParseOptions) except +


cdef extern from "io/svmlight_formatter.hpp" namespace "softmargin" nogil:
    cdef cppclass Targets:
        const double* labels
        const int64_t* label_offsets
        const int64_t* query_ids

    cdef cppclass FormatOptions:
        int first_index
        bool marks_width

    string format "softmargin::format_svmlight"(MatrixView, Targets, FormatOptions) except +


cdef object copy_of(const void* items, size_t count, dtype):
    cdef size_t size = count * np.dtype(dtype).itemsize
    return np.frombuffer((<const char*>items)[:size], dtype)


def parse_svmlight(bytes text, *, first_index, single_precision, needs_query_ids):
    cdef ParseOptions options
    options.first_index = first_index
    options.single_precision = single_precision
    options.needs_query_ids = needs_query_ids

    cdef string_view view = string_view(<const char*>text, len(text))
    cdef Parsed rows
    with nogil:
        rows = parse(view, options)
    if not rows.fault.empty():
        return BadLine(rows.lines_read, rows.fault.decode(), rows.culprit)

    values = copy_of(rows.values.data(), rows.values.size(), np.float64)
    return ParsedRows(
        lines=copy_of(rows.lines.data(), rows.lines.size(), np.int64),
        label_counts=copy_of(rows.label_counts.data(), rows.label_counts.size(), np.int64),
        sizes=copy_of(rows.sizes.data(), rows.sizes.size(), np.int64),
        query_ids=copy_of(rows.query_ids.data(), rows.query_ids.size(), np.int64),
        labels=copy_of(rows.labels.data(), rows.labels.size(), np.float64),
        columns=copy_of(rows.columns.data(), rows.columns.size(), np.int32),
        values=values.astype(np.float32) if single_precision else values,
        width=rows.width,
        lines_read=rows.lines_read,
    )


def format_svmlight(matrix, labels, label_offsets, query_ids, *, first_index, marks_width):
    cdef FormatOptions options
    options.first_index = first_index
    options.marks_width = marks_width

    cdef Targets targets
    targets.labels = <const double*>address_of(labels)
    targets.label_offsets = <const int64_t*>address_of(label_offsets)
    if query_ids is not None:
        targets.query_ids = <const int64_t*>address_of(query_ids)

    cdef MatrixView x = view_of(matrix)
    cdef string text
    with nogil:
        text = format(x, targets, options)
    return <bytes>text

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS,
    PyBuffer_FillInfo,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from cpython.exc cimport PyErr_CheckSignals
from libcpp.utility cimport move

import numpy as np

from softmargin._core.arguments import Matrix, Survey


cdef extern from "base/survey.hpp" namespace "softmargin" nogil:
    cdef struct Findings "softmargin::Survey":
        int64_t bad_index_row
        int64_t bad_value_row
        bool has_duplicates
        int64_t nonzeros
        double largest_squared_norm
        double total_squared_norm
        double total_root_length

    Findings take_survey "softmargin::survey"(MatrixView, bool, Supervision) except +


cdef extern from "base/votes.hpp" namespace "softmargin" nogil:
    OwnedMatrix count_votes(const double*, size_t, size_t) except +


cdef extern from "base/probabilities.hpp" namespace "softmargin" nogil:
    cdef cppclass Calibration:
        const double* knots
        const double* slopes
        size_t pieces
        double score_factor
        const bool* is_possible

    OwnedMatrix calibrate "softmargin::log_probabilities"(
        MatrixView, MatrixView, Calibration, Supervision
    ) except +


cdef extern from "base/rearrange.hpp" namespace "softmargin" nogil:
    OwnedMatrix transpose "softmargin::transposed"(MatrixView, Supervision) except +
    OwnedMatrix copy_rows "softmargin::take_rows"(MatrixView, const int32_t*, size_t) except +


def survey(matrix, bool seek_duplicates, supervision):
    cdef MatrixView x = view_of(matrix)
    cdef Supervision limits = supervision_of(supervision)
    cdef Findings findings
    with nogil:
        findings = take_survey(x, seek_duplicates, limits)
    return Survey(**<dict>findings)


def votes(pair_scores, size_t classes):
    cdef const double* scores = <const double*>address_of(pair_scores)
    cdef size_t rows = len(pair_scores)
    cdef OwnedMatrix result
    with nogil:
        result = count_votes(scores, rows, classes)
    return adopt(result).values


def log_probabilities(scores, margins, knots, slopes, score_factor, is_possible, supervision):
    cdef Calibration calibration
    calibration.knots = <const double*>address_of(knots)
    calibration.slopes = <const double*>address_of(slopes)
    calibration.pieces = len(slopes)
    calibration.score_factor = score_factor
    calibration.is_possible = <const bool*>address_of(is_possible)
    cdef MatrixView score_view = view_of(scores), margin_view = view_of(margins)
    cdef Supervision limits = supervision_of(supervision)
    cdef OwnedMatrix result
    with nogil:
        result = calibrate(score_view, margin_view, calibration, limits)
    return adopt(result).values


def transposed(matrix, supervision):
    cdef MatrixView x = view_of(matrix)
    cdef Supervision limits = supervision_of(supervision)
    cdef OwnedMatrix result
    with nogil:
        result = transpose(x, limits)
    return adopt(result)


def take_rows(matrix, rows):
    cdef MatrixView x = view_of(matrix)
    cdef const int32_t* listed = <const int32_t*>address_of(rows)
    cdef size_t count = len(rows)
    cdef OwnedMatrix result
    with nogil:
        result = copy_rows(x, listed, count)
    return adopt(result)


cdef const void* address_of(array) except? NULL:
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS)
    cdef const void* address = buffer.buf
    PyBuffer_Release(&buffer)
    return address


cdef MatrixView view_of(matrix) except *:
    cdef MatrixView view
    if matrix is None:
        return view
    view.rows, view.columns = matrix.shape
    view.values = address_of(matrix.values)
    view.double_values = matrix.values.itemsize == 8
    if matrix.is_sparse:
        view.indices = address_of(matrix.indices)
        view.long_indices = matrix.indices.itemsize == 8
        view.begins = <const int64_t*>address_of(matrix.offsets)
        view.ends = view.begins + 1
        view.stored = view.begins[view.rows] - view.begins[0]
    if matrix.tail is not None:
        view.tail = <const float*>address_of(matrix.tail)
        view.tail_columns = matrix.tail.shape[1]
    return view


cdef Labels labels_of(labelling) except *:
    cdef Labels view
    labels, view.classes, targets, costs = labelling
    view.labels = <const int32_t*>address_of(labels)
    view.costs = <const double*>address_of(costs)
    if targets is not None:
        view.targets = <const double*>address_of(targets)
    return view


cdef vector[Subproblem] subproblems_of(pairs) except *:
    cdef const Subproblem* first = <const Subproblem*>address_of(pairs)
    cdef vector[Subproblem] subproblems
    subproblems.assign(first, first + <size_t>len(pairs))
    return subproblems


# An exception raised here stays set while the core unwinds, and `except +` lets it through.
cdef int poll(void* on_progress, double done) except -1 with gil:
    PyErr_CheckSignals()
    if <object>on_progress is not None:
        (<object>on_progress)(done)
    return 0


cdef Supervision supervision_of(supervision) except *:
    cdef Supervision limits
    on_progress = supervision.on_progress
    limits.threads = supervision.threads
    limits.seconds = supervision.seconds
    limits.share, limits.shares = supervision.share, supervision.shares
    limits.poll = poll
    limits.context = <void*>on_progress
    return limits


cdef class Memory:
    """Keeps the core's memory alive for the array that shows it."""

    cdef Storage storage

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.storage.address(), self.storage.bytes(), 0, flags)


cdef object array_over(Storage& storage, dtype):
    cdef Memory memory = Memory()
    memory.storage = move(storage)
    return np.frombuffer(memory, dtype)


cdef object adopt(OwnedMatrix& matrix):
    shape = (matrix.rows, matrix.columns)
    values = array_over(matrix.values, np.float64 if matrix.double_values else np.float32)
    if matrix.offsets.address() == NULL:
        return Matrix(shape, values.reshape(shape))
    indices = array_over(matrix.indices, np.int32)
    return Matrix(shape, values, indices, array_over(matrix.offsets, np.int64))

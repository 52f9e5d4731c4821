from libc.stdint cimport int32_t, int64_t
from libcpp cimport bool
from libcpp.vector cimport vector


cdef extern from "base/matrix.hpp" namespace "softmargin" nogil:
    cdef cppclass MatrixView "softmargin::Matrix":
        size_t rows, columns, stored
        const void* values
        bool double_values
        const void* indices
        bool long_indices
        const int64_t* begins
        const int64_t* ends
        const float* tail
        size_t tail_columns


cdef extern from "base/owned_matrix.hpp" namespace "softmargin" nogil:
    cdef cppclass Storage:
        void* address()
        size_t bytes()

    cdef cppclass OwnedMatrix:
        size_t rows, columns
        bool double_values
        Storage values, indices, offsets


cdef extern from "base/monitor.hpp" namespace "softmargin" nogil:
    cdef cppclass Supervision:
        int threads
        double seconds
        int (*poll)(void*, double) except -1
        void* context
        size_t share, shares

    cdef enum class Stop:
        pass


cdef extern from "base/labels.hpp" namespace "softmargin" nogil:
    cdef cppclass Labels:
        const int32_t* labels
        const double* costs
        const double* targets
        size_t classes

    cdef struct Subproblem:
        int32_t positive
        int32_t negative


# These borrow from their arguments, which must outlive the results.
cdef const void* address_of(array) except? NULL
cdef MatrixView view_of(matrix) except *
cdef Labels labels_of(labelling) except *
cdef Supervision supervision_of(supervision) except *

cdef vector[Subproblem] subproblems_of(pairs) except *
cdef object array_over(Storage& storage, dtype)
cdef object adopt(OwnedMatrix& matrix)

from libc.stdint cimport int64_t
from libcpp cimport bool
from libcpp.memory cimport unique_ptr
from libcpp.vector cimport vector

from softmargin._core.base cimport (
    Subproblem,
    Labels,
    MatrixView,
    OwnedMatrix,
    Stop,
    Supervision,
    address_of,
    adopt,
    subproblems_of,
    labels_of,
    supervision_of,
    view_of,
)

import numpy as np

from softmargin._core.arguments import Outcomes


cdef extern from "kernel/kernel.hpp" namespace "softmargin" nogil:
    cdef enum class KernelKind:
        pass

    cdef cppclass Kernel:
        KernelKind kind
        double gamma, coef0
        int degree


cdef extern from "kernel/train.hpp" namespace "softmargin" nogil:
    cdef enum class Formulation:
        pass

    cdef cppclass KernelStart:
        MatrixView duals
        const double* first_scores

    cdef cppclass KernelOptions:
        Formulation formulation
        Kernel kernel
        double nu, epsilon, tol, cache_bytes
        int64_t max_iter
        bool shrinking

    cdef cppclass KernelOutcome:
        double violation, squared_norm
        int64_t iterations
        Stop stop

    cdef cppclass KernelResult:
        OwnedMatrix duals
        vector[double] intercepts, origin
        vector[KernelOutcome] outcomes

    KernelResult train_kernel(
        MatrixView, Labels, vector[Subproblem], KernelOptions, KernelStart, Supervision
    ) except +


cdef extern from "kernel/predict.hpp" namespace "softmargin" nogil:
    cdef cppclass KernelModel:
        Kernel kernel
        MatrixView support, duals
        const double* intercepts
        double tol

    cdef cppclass Scorer "softmargin::RowScorer":
        OwnedMatrix scores(MatrixView, Supervision) except +

    OwnedMatrix kernel_scores(MatrixView, KernelModel, Supervision) except +
    unique_ptr[Scorer] row_scorer(KernelModel, Supervision) except +


cdef extern from "kernel/variance.hpp" namespace "softmargin" nogil:
    double entry_variance(MatrixView, const double*)


KERNELS = ("linear", "rbf", "poly", "sigmoid", "precomputed")
FORMULATIONS = (
    "classification", "nu_classification", "crammer_singer", "regression", "nu_regression",
    "one_class",
)


cdef Kernel kernel_of(kernel) except *:
    cdef Kernel native
    native.kind = <KernelKind><int>KERNELS.index(kernel.name)
    native.gamma = kernel.gamma
    native.coef0 = kernel.coef0
    native.degree = kernel.degree
    return native


def train(
    matrix, labels, subproblems, supervision, *, formulation, kernel, nu, epsilon, tol, max_iter,
    shrinking, cache_bytes, start,
):
    cdef KernelOptions options
    options.formulation = <Formulation><int>FORMULATIONS.index(formulation)
    options.kernel = kernel_of(kernel)
    options.tol = tol
    options.max_iter = max_iter
    options.nu = nu
    options.epsilon = epsilon
    options.shrinking = shrinking
    options.cache_bytes = cache_bytes

    cdef KernelStart near
    if start is not None:
        near.duals = view_of(start[0])
        near.first_scores = <const double*>address_of(start[1])

    cdef MatrixView x = view_of(matrix)
    cdef Labels y = labels_of(labels)
    cdef vector[Subproblem] machines = subproblems_of(subproblems)
    cdef Supervision limits = supervision_of(supervision)
    cdef KernelResult result
    with nogil:
        result = train_kernel(x, y, machines, options, near, limits)

    outcomes = Outcomes(
        np.array([outcome.violation for outcome in result.outcomes]),
        np.array([outcome.iterations for outcome in result.outcomes]),
        np.array([<int>outcome.stop for outcome in result.outcomes]),
    )
    squared_norms = np.array([outcome.squared_norm for outcome in result.outcomes])
    intercepts, origin = np.array(result.intercepts), np.array(result.origin)
    return adopt(result.duals), intercepts, origin, squared_norms, outcomes


cdef KernelModel model_of(kernel, support, duals, intercepts, tol) except *:
    cdef KernelModel model
    model.kernel = kernel_of(kernel)
    model.support = view_of(support)
    model.duals = view_of(duals)
    model.intercepts = <const double*>address_of(intercepts)
    model.tol = tol
    return model


def scores(matrix, kernel, support, duals, intercepts, tol, supervision):
    cdef MatrixView x = view_of(matrix)
    cdef KernelModel model = model_of(kernel, support, duals, intercepts, tol)
    cdef Supervision limits = supervision_of(supervision)
    cdef OwnedMatrix result
    with nogil:
        result = kernel_scores(x, model, limits)
    return adopt(result).values


cdef class RowScorer:
    cdef unique_ptr[Scorer] scorer
    cdef object borrowed

    def __cinit__(self, kernel, support, duals, intercepts, tol, supervision):
        self.borrowed = (support, duals, intercepts)
        cdef KernelModel model = model_of(kernel, support, duals, intercepts, tol)
        cdef Supervision limits = supervision_of(supervision)
        with nogil:
            self.scorer = row_scorer(model, limits)

    def scores(self, matrix, supervision):
        cdef MatrixView x = view_of(matrix)
        cdef Supervision limits = supervision_of(supervision)
        cdef OwnedMatrix result
        with nogil:
            result = self.scorer.get().scores(x, limits)
        return adopt(result).values


def variance(matrix, weights):
    cdef MatrixView x = view_of(matrix)
    cdef const double* counts = <const double*>address_of(weights)
    cdef double result
    with nogil:
        result = entry_variance(x, counts)
    return result

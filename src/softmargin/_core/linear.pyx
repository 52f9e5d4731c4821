from libc.stdint cimport int64_t, uint64_t
from libcpp cimport bool
from libcpp.vector cimport vector

from softmargin._core.base cimport (
    Contest,
    Labels,
    MatrixView,
    OwnedMatrix,
    Stop,
    Supervision,
    address_of,
    adopt,
    contests_of,
    labels_of,
    supervision_of,
    view_of,
)

import numpy as np

from softmargin._core.arguments import Outcomes


cdef extern from "linear/train.hpp" namespace "softmargin" nogil:
    cdef enum class LossKind:
        pass

    cdef enum class Intercept:
        pass

    cdef enum class Layout:
        pass

    cdef cppclass LinearOptions:
        LossKind loss
        Intercept intercept
        double epsilon, intercept_scaling, tol
        int64_t max_iter
        uint64_t seed
        bool l1_penalty, single_precision, sparse_weights
        Layout layout
        MatrixView positive_classes

    cdef cppclass WarmStart:
        MatrixView duals, weights
        const double* intercepts

    cdef cppclass LinearOutcome:
        double gap
        int64_t iterations
        Stop stop
        bool used_newton

    cdef cppclass LinearResult:
        OwnedMatrix weights, duals
        vector[double] intercepts
        vector[LinearOutcome] outcomes

    LinearResult train_linear(
        MatrixView, Labels, vector[Contest], LinearOptions, WarmStart, Supervision
    ) except +


cdef extern from "linear/predict.hpp" namespace "softmargin" nogil:
    OwnedMatrix linear_scores(MatrixView, MatrixView, const double*, Supervision) except +


LOSSES = (
    "hinge", "squared_hinge", "ranking", "epsilon_insensitive", "squared_epsilon_insensitive"
)


def train(
    matrix, labels, contests, supervision, *, loss, epsilon, l1_penalty, intercept,
    intercept_scaling, tol, max_iter, seed, single_precision, layout, sparse_weights, start,
    positive_classes,
):
    cdef LinearOptions options
    options.loss = <LossKind><int>LOSSES.index(loss)
    options.epsilon = epsilon
    options.l1_penalty = l1_penalty
    options.intercept = <Intercept><int>("none", "free", "penalised").index(intercept)
    options.layout = <Layout><int>("in_place", "dense", "sparse").index(layout)
    options.intercept_scaling = intercept_scaling
    options.tol = tol
    options.max_iter = max_iter
    options.seed = seed
    options.single_precision = single_precision
    options.sparse_weights = sparse_weights
    options.positive_classes = view_of(positive_classes)

    cdef WarmStart warm
    if start is not None:
        duals, intercepts, weights = start
        warm.duals = view_of(duals)
        warm.intercepts = <const double*>address_of(intercepts)
        warm.weights = view_of(weights)

    cdef MatrixView x = view_of(matrix)
    cdef Labels y = labels_of(labels)
    cdef vector[Contest] machines = contests_of(contests)
    cdef Supervision limits = supervision_of(supervision)
    cdef LinearResult result
    with nogil:
        result = train_linear(x, y, machines, options, warm, limits)

    outcomes = Outcomes(
        np.array([outcome.gap for outcome in result.outcomes]),
        np.array([outcome.iterations for outcome in result.outcomes]),
        np.array([<int>outcome.stop for outcome in result.outcomes]),
    )
    used_newton = any([outcome.used_newton for outcome in result.outcomes])
    intercepts = np.array(result.intercepts)
    return adopt(result.weights), intercepts, adopt(result.duals), outcomes, used_newton


def scores(matrix, weights, intercepts, supervision):
    cdef MatrixView x = view_of(matrix), w = view_of(weights)
    cdef const double* b = <const double*>address_of(intercepts)
    cdef Supervision limits = supervision_of(supervision)
    cdef OwnedMatrix result
    with nogil:
        result = linear_scores(x, w, b, limits)
    return adopt(result).values

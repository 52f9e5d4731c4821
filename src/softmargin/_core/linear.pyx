from libc.stdint cimport int32_t, int64_t, uint64_t
from libcpp cimport bool
from libcpp.vector cimport vector

from softmargin._core.base cimport (
    Subproblem,
    Labels,
    MatrixView,
    OwnedMatrix,
    Stop,
    Storage,
    Supervision,
    address_of,
    adopt,
    array_over,
    subproblems_of,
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

    cdef enum class Solver:
        pass

    cdef cppclass Plan:
        Layout layout
        Solver solver
        size_t lanes, parts
        double memory
        bool single_precision, momentum, sampling, sparse_weights

    cdef cppclass LinearOptions:
        LossKind loss
        Intercept intercept
        double epsilon, target_centre, intercept_scaling, tol
        int64_t max_iter
        uint64_t seed
        Plan plan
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

    cpdef bool keeps_weights_sparse(size_t nonzeros, size_t features, size_t outputs, size_t size)

    double stiffness_of "softmargin::intercept_stiffness"(LinearOptions, double, double)

    LinearResult train_linear(
        MatrixView, Labels, vector[Subproblem], LinearOptions, WarmStart, Supervision
    ) except +


cdef extern from "linear/predict.hpp" namespace "softmargin" nogil:
    cdef cppclass LinearProduct:
        MatrixView x, weights
        const double* intercepts
        bool by_columns

    OwnedMatrix linear_scores(LinearProduct, Supervision) except +
    Storage linear_winners(LinearProduct, Supervision) except +


cdef extern from "linear/descent/block.hpp" namespace "softmargin" nogil:
    cdef cppclass Block:
        MatrixView x, positive_classes
        Labels y
        bool squared, single_precision
        void* weights
        double* intercepts
        void* duals

    cdef struct BlockStepOptions:
        double rho
        double curvature_scale
        int passes
        uint64_t seed

    cdef struct BlockGapSums:
        double loss
        double hidden
        double unsure
        double mass[2]
        double gain[2]
        double charge[2]
        double leverage[2]

    vector[double] step_block(Block, BlockStepOptions, Supervision) except +
    vector[BlockGapSums] sum_block_gaps(Block, float*, Supervision) except +

    cdef cppclass Certificate:
        double gap
        bool is_blurred(double tol)

    Certificate certify_blocks(LinearOptions, BlockGapSums, double, double) except +


LOSSES = (
    "hinge", "squared_hinge", "crammer_singer", "epsilon_insensitive", "squared_epsilon_insensitive"
)
LAYOUTS = ("in_place", "dense", "sparse", "row_space")
SOLVERS = ("cheaper", "descent", "newton", "short_lists", "proximal_newton")


cdef Plan plan_of(chosen) except *:
    cdef Plan plan
    plan.single_precision = chosen.single_precision
    plan.layout = <Layout><int>LAYOUTS.index(chosen.layout)
    plan.solver = <Solver><int>SOLVERS.index(chosen.solver)
    plan.lanes = chosen.lanes
    plan.memory = chosen.memory
    plan.parts = chosen.parts
    plan.momentum = chosen.momentum
    plan.sampling = chosen.sampling
    plan.sparse_weights = chosen.sparse_weights
    return plan


cdef Intercept intercept_of(name) except *:
    return <Intercept><int>("none", "free", "penalised").index(name)


def intercept_stiffness(intercept, intercept_scaling, mean_root_length, total_cost):
    cdef LinearOptions options
    options.intercept = intercept_of(intercept)
    options.intercept_scaling = intercept_scaling
    return stiffness_of(options, mean_root_length, total_cost)


cdef LinearOptions options_of(settings) except *:
    cdef LinearOptions options
    options.loss = <LossKind><int>LOSSES.index(settings["loss"])
    options.epsilon = settings.get("epsilon", 0)
    options.target_centre = settings.get("target_centre", 0)
    options.intercept = intercept_of(settings["intercept"])
    options.intercept_scaling = settings["intercept_scaling"]
    options.tol = settings["tol"]
    options.max_iter = settings["max_iter"]
    options.seed = settings["seed"]
    options.plan = plan_of(settings["plan"])
    options.positive_classes = view_of(settings.get("positive_classes"))
    return options


cdef object unpack(LinearResult& result):
    outcomes = Outcomes(
        np.array([outcome.gap for outcome in result.outcomes]),
        np.array([outcome.iterations for outcome in result.outcomes]),
        np.array([<int>outcome.stop for outcome in result.outcomes]),
    )
    used_newton = any([outcome.used_newton for outcome in result.outcomes])
    intercepts = np.array(result.intercepts)
    return adopt(result.weights), intercepts, adopt(result.duals), outcomes, used_newton


def train(matrix, labels, subproblems, supervision, *, start, **settings):
    cdef LinearOptions options = options_of(settings)
    cdef WarmStart warm
    if start is not None:
        duals, intercepts, weights = start
        warm.duals = view_of(duals)
        warm.intercepts = <const double*>address_of(intercepts)
        warm.weights = view_of(weights)

    cdef MatrixView x = view_of(matrix)
    cdef Labels y = labels_of(labels)
    cdef vector[Subproblem] machines = subproblems_of(subproblems)
    cdef Supervision limits = supervision_of(supervision)
    cdef LinearResult result
    with nogil:
        result = train_linear(x, y, machines, options, warm, limits)
    return unpack(result)


cdef LinearProduct product_of(matrix, by_columns, weights, intercepts) except *:
    cdef LinearProduct product
    product.x = view_of(matrix)
    product.by_columns = by_columns
    if by_columns:
        product.x.columns, product.x.rows = matrix.shape
    product.weights = view_of(weights)
    product.intercepts = <const double*>address_of(intercepts)
    return product


def scores(matrix, is_transposed, weights, intercepts, supervision):
    cdef LinearProduct product = product_of(matrix, is_transposed, weights, intercepts)
    cdef Supervision limits = supervision_of(supervision)
    cdef OwnedMatrix result
    with nogil:
        result = linear_scores(product, limits)
    return adopt(result).values


def winners(matrix, is_transposed, weights, intercepts, supervision):
    cdef LinearProduct product = product_of(matrix, is_transposed, weights, intercepts)
    cdef Supervision limits = supervision_of(supervision)
    cdef Storage result
    with nogil:
        result = linear_winners(product, limits)
    return array_over(result, np.int64)


cdef Block block_of(matrix, labels, positive_classes, squared, state) except *:
    cdef Block block
    weights, intercepts, duals = state
    block.x = view_of(matrix)
    block.y = labels_of(labels)
    block.positive_classes = view_of(positive_classes)
    block.squared = squared
    block.single_precision = weights.itemsize == 4
    block.weights = <void*>address_of(weights)
    block.intercepts = <double*>address_of(intercepts)
    block.duals = <void*>address_of(duals)
    return block


def step(matrix, labels, positive_classes, squared, state, supervision, **settings):
    cdef Block block = block_of(matrix, labels, positive_classes, squared, state)
    cdef BlockStepOptions options = settings
    cdef Supervision limits = supervision_of(supervision)
    cdef vector[double] imbalances
    with nogil:
        imbalances = step_block(block, options, limits)
    return np.array(imbalances)


def gap_sums(matrix, labels, positive_classes, squared, state, supervision):
    cdef Block block = block_of(matrix, labels, positive_classes, squared, state)
    slack = np.empty(block.x.rows, np.float32)
    cdef float* row_slack = <float*>address_of(slack)
    cdef Supervision limits = supervision_of(supervision)
    cdef vector[BlockGapSums] totals
    with nogil:
        totals = sum_block_gaps(block, row_slack, limits)
    return totals, slack


def certify(sums, squared_norm, residual, *, intercept, tol, single_precision):
    cdef LinearOptions options
    options.intercept = intercept_of(intercept)
    options.tol = tol
    options.plan.single_precision = single_precision
    cdef Certificate certificate = certify_blocks(options, sums, squared_norm, residual)
    return certificate.gap, certificate.is_blurred(options.tol)


include "tree.pxi"

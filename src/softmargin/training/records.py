"""What a model file keeps of a fit besides its machines: the attributes and the warm start."""

import numpy as np

from softmargin._core.arguments import Outcomes, Stop
from softmargin.models.file import pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.machines import KernelMachines
from softmargin.models.trees import Machines, TreeMachines
from softmargin.training.convergence import Convergence
from softmargin.training.kernel import KernelFit
from softmargin.training.linear_fit import LinearFit
from softmargin.training.multiclass import Strategy

# By their codes in a file, so a new one goes at the end.
STOPS = (Stop.CONVERGED, Stop.OUT_OF_TIME, Stop.OUT_OF_ITERATIONS, Stop.STALLED, Stop.NO_MARGIN)


def linear_fit_record(fit: LinearFit) -> Fields:
    return _common_fields(fit) | {
        "duals": pieces.matrix_record(fit.duals),
        "used_newton": bool(fit.used_newton),
    }


def read_linear_fit(record: Record, machines: Machines, strategy: Strategy) -> LinearFit:
    if isinstance(machines, KernelMachines):
        raise record.fault("needs linear machines")
    is_tree = isinstance(machines, TreeMachines)
    record.require(strategy.is_tree == is_tree, "does not match the machines", "method")
    count = (
        len(machines.node_labels)
        if isinstance(machines, TreeMachines)
        else _machine_count(strategy)
    )
    return LinearFit(
        machines,
        strategy,
        pieces.read_duals(record["duals"], len(machines.intercepts)),
        _read_convergence(record["convergence"], count),
        record.field("used_newton", bool),
    )


def kernel_fit_record(fit: KernelFit) -> Fields:
    fields = _common_fields(fit) | {
        "support": fit.support,
        "support_counts": fit.support_counts,
        "squared_norms": fit.squared_norms,
    }
    if isinstance(fit.machines, KernelMachines):
        return fields
    return fields | {
        "kernel": pieces.kernel_record(fit.kernel),
        "support_vectors": pieces.matrix_record(fit.support_vectors),
        "duals": pieces.matrix_record(fit.duals),
    }


def read_kernel_fit(record: Record, machines: Machines, strategy: Strategy) -> KernelFit:
    if isinstance(machines, TreeMachines) or strategy.method == "tree":
        raise record.fault("cannot be a label tree")
    if isinstance(machines, KernelMachines):
        kernel, vectors, duals = machines.kernel, machines.support_vectors, machines.duals
    else:
        kernel = pieces.read_kernel(record["kernel"], "linear", "precomputed")
        duals = pieces.read_duals(record["duals"], None, len(machines.intercepts))
        shape = (duals.shape[0], machines.features) if kernel.name == "linear" else (0, 0)
        vectors = pieces.read_matrix(record["support_vectors"], *shape)
    count, last_row = duals.shape[0], record.integer("rows", 1) - 1
    support = record.array("support", (count,), np.int32, within=(0, last_row))
    counts = record.array("support_counts", (strategy.classes,), np.int32, within=(0, count))
    record.require(counts.sum() == count, f"must add up to {count}", "support_counts")
    if strategy.is_pairwise and not record.is_pickled:
        entries = duals.array().tocoo()
        own = np.repeat(np.arange(strategy.classes), counts)[entries.row]
        takes_part = (strategy.subproblems[entries.col] == own[:, None]).any(axis=1)
        record.require(takes_part.all(), "do not match the duals' pairs", "support_counts")
    norms = record.array("squared_norms", (_machine_count(strategy),), np.float64)
    convergence = _read_convergence(record["convergence"], len(norms))
    return KernelFit(
        machines, strategy, kernel, support, counts, vectors, duals, norms, convergence
    )


def read_strategy(record: Record, classes: int, *, pairwise: bool) -> Strategy:
    strategy = Strategy(record.choice("method", "ovr", "ovo", "crammer_singer", "tree"), classes)
    record.require(strategy.is_pairwise == pairwise, "does not match the machines", "method")
    return strategy


def _common_fields(fit: LinearFit | KernelFit) -> Fields:
    errors, iterations, stops = fit.convergence.outcomes
    return {
        "method": fit.strategy.method,
        "convergence": {
            "measure": fit.convergence.measure,
            "tol": float(fit.convergence.tol),
            "errors": errors,
            "iterations": iterations,
            "stops": np.array([STOPS.index(stop) for stop in stops.tolist()], np.uint8),
        },
    }


def _read_convergence(record: Record, machines: int) -> Convergence:
    shape = (machines,)
    outcomes = Outcomes(
        record.array("errors", shape, np.float64),
        record.array("iterations", shape, np.int64, within=(0, np.inf)),
        np.array(STOPS)[record.array("stops", shape, np.uint8, within=(0, len(STOPS) - 1))],
    )
    return Convergence(outcomes, record.field("measure", str), record.number("tol", 0))


def _machine_count(strategy: Strategy) -> int:
    return 1 if strategy.is_crammer_singer else len(strategy.subproblems)

"""Machines as a graph, from rows × features to rows × outputs.

All of it is in double precision. ONNX's own SVM operators hold their numbers in single precision
and break ties in another way, so they are not used.
"""

import numpy as np

from softmargin._core.arguments import Floats, Kernel
from softmargin.io.onnx_models.graph import Graph
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.trees import Machines

# The most γ (z − centre)² for a column whose squared distances are expanded into products.
# Cancellation then costs the kernel's exponent about 10⁻¹⁰.
MAX_EXPANDED_SPREAD = 1e6


def machine_outputs(graph: Graph, machines: Machines, x: str) -> str:
    if isinstance(machines, LinearMachines):
        weights = graph.dense(machines.weights)
    elif not isinstance(machines, KernelMachines):
        raise ValueError(
            "The model is a label tree. Its beam search over sparse weights has no form in ONNX. "
            "Train it one-against-all."
        )
    elif machines.duals.shape[0] == 0:
        weights = np.zeros((machines.features, len(machines.intercepts)))
    else:
        x = _kernel_values(graph, machines.kernel, graph.dense(machines.support_vectors), x)
        weights = graph.dense(machines.duals)
    return graph.op("Add", graph.op("MatMul", x, graph.doubles(weights)), machines.intercepts)


def _kernel_values(graph: Graph, kernel: Kernel, vectors: Floats, x: str) -> str:
    gamma = float(kernel.gamma)
    if kernel.name == "rbf":
        distances = _squared_distances(graph, vectors, x, gamma)
        return graph.op("Exp", graph.op("Mul", distances, -gamma))
    if kernel.name == "linear":
        return graph.op("MatMul", x, graph.doubles(vectors.T))
    # ONNX Runtime would fuse a scalar γ into the product, and round it to single precision.
    scaled = graph.op("Mul", x, np.full(vectors.shape[1], gamma))
    products = graph.op("MatMul", scaled, graph.doubles(vectors.T))
    affine = graph.op("Add", products, float(kernel.coef0))
    if kernel.name == "poly":
        return graph.op("Pow", affine, float(kernel.degree))
    return graph.op("Tanh", affine)


def _squared_distances(graph: Graph, vectors: Floats, x: str, gamma: float) -> str:
    """‖x‖² − 2 x·z + ‖z‖², measured from the vectors' centre so that the terms stay small.

    A column that is too spread out even so, such as a timestamp, is subtracted directly.
    """
    centre = vectors.mean(axis=0, dtype=np.float64)
    reach = np.maximum(vectors.max(axis=0) - centre, centre - vectors.min(axis=0))
    is_spread = gamma * reach**2 > MAX_EXPANDED_SPREAD
    is_expanded = (~is_spread).astype(np.float64)

    rows = graph.op("Mul", graph.op("Sub", x, centre), is_expanded)
    # The runtime computes what depends only on constants once, when it loads the graph.
    columns = graph.op("Sub", graph.doubles(vectors.T), centre[:, None])
    columns = graph.op("Mul", columns, is_expanded[:, None])
    distances = graph.op("MatMul", rows, graph.op("Mul", columns, -2.0))
    distances = graph.op("Add", distances, graph.reduce("ReduceSumSquare", columns, 0))
    distances = graph.op("Add", distances, graph.reduce("ReduceSumSquare", rows, 1))
    for column in np.flatnonzero(is_spread):
        own = graph.op("Gather", x, [column], axis=1)
        gaps = graph.op("Sub", own, graph.doubles(vectors[:, column]))
        distances = graph.op("Add", distances, graph.op("Mul", gaps, gaps))
    return distances

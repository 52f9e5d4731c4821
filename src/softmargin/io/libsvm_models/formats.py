"""The text of the model files, as `svm_load_model` and LIBLINEAR's `load_model` read it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core import io
from softmargin._core.arguments import Floats, Kernel, Matrix
from softmargin.data.matrices import row_range
from softmargin.io.libsvm_models.plain import PlainModel

BLOCK_ENTRIES = 1 << 18
KERNEL_PARAMETERS = {
    "polynomial": ["degree", "gamma", "coef0"],
    "rbf": ["gamma"],
    "sigmoid": ["gamma", "coef0"],
}


def liblinear_text(model: PlainModel) -> Iterator[bytes]:
    """A line of weights for each feature, and last the intercepts, for a bias feature of 1."""
    # To the predictor, a solver's name tells only classification from regression.
    solver = "L2R_L2LOSS_SVC" if model.labels else "L2R_L2LOSS_SVR"
    yield _header(
        solver_type=[solver],
        nr_class=[len(model.labels) or 2],
        label=_listed(model.labels),
        nr_feature=[model.vectors.shape[1]],
        bias=[1],
    )
    yield b"w\n"
    weights = sparse.vstack([model.vectors.T, sparse.csr_array(model.intercepts[None])], "csr")
    yield from _lines(weights, sparse.csr_array((weights.shape[0], 1)))


def libsvm_text(model: PlainModel) -> Iterator[bytes]:
    """A line for each support vector, by class, with a coefficient against each other class."""
    classes = len(model.labels) or 2
    owners, vectors, coefficients = _support(model, classes)
    intercepts = model.intercepts
    if classes > 2 and not model.pairwise:
        first, second = np.triu_indices(classes, 1)
        intercepts = intercepts[first] - intercepts[second]

    is_one_class = model.kernel and model.labels == [-1, 1] and not owners.any()
    has_classes = model.labels and not is_one_class
    yield _header(
        svm_type=["c_svc" if has_classes else "one_class" if is_one_class else "epsilon_svr"],
        **_kernel_fields(model.kernel),
        nr_class=[classes],
        total_sv=[len(vectors)],
        rho=(-intercepts).tolist(),
        label=_listed(model.labels) if has_classes else [],
        nr_sv=np.bincount(owners, minlength=classes).tolist() if has_classes else [],
    )
    yield b"SV\n"
    yield from _lines(coefficients, model.vectors[vectors])


def _support(model: PlainModel, classes: int) -> tuple[NDArray[Any], NDArray[Any], Any]:
    """Each line's class, its row of `model.vectors`, and its coefficients."""
    rows, outputs, duals = model.duals.row, model.duals.col, model.duals.data
    if classes > 2 and not model.pairwise:
        # The best class wins every pair if pair (i, j) scores output i − output j. So a vector
        # is listed under each class that uses it, and is negated against the earlier classes.
        order = np.lexsort((rows, outputs))
        signs = np.where(np.arange(classes - 1) < np.arange(classes)[:, None], -1.0, 1.0)
        by_class = sparse.csr_array((duals, (range(len(duals)), outputs)), (len(duals), classes))
        return outputs[order], rows[order], by_class[order] @ sparse.csr_array(signs)

    first, second = (side[outputs] for side in np.triu_indices(classes, 1))
    owners, rivals = np.where(duals > 0, [first, second], [second, first])
    count = model.vectors.shape[0]
    keys, lines = np.unique(owners * count + rows, return_inverse=True)
    places = lines, rivals - (rivals > owners)
    return keys // count, keys % count, sparse.csr_array((duals, places), (len(keys), classes - 1))


def _listed(labels: list[int]) -> list[int]:
    """Of two classes, a positive score means our second and their first."""
    return labels[::-1] if len(labels) == 2 else labels


def _kernel_fields(kernel: Kernel | None) -> dict[str, list[Any]]:
    if kernel is None:
        return {"kernel_type": ["linear"]}
    name = "polynomial" if kernel.name == "poly" else kernel.name
    return {"kernel_type": [name]} | {p: [getattr(kernel, p)] for p in KERNEL_PARAMETERS[name]}


def _header(**fields: list[Any]) -> bytes:
    lines = (f"{name} {' '.join(map(str, values))}\n" for name, values in fields.items() if values)
    return "".join(lines).encode()


def _lines(numbers: Any, features: Any) -> Iterator[bytes]:
    """Each row's numbers, then its features: an svmlight line but for the labels' commas."""
    rows, width = numbers.shape
    features.sum_duplicates()  # and sort, as LIBSVM needs
    step = max(1, BLOCK_ENTRIES * rows // (rows * width + features.nnz + 1))
    for start in range(0, rows, step):
        block: Floats = row_range(numbers, start, start + step).toarray()
        offsets = np.arange(len(block) + 1, dtype=np.int64) * width
        matrix = Matrix.of(row_range(features, start, start + step))
        text = io.format_svmlight(
            matrix, block.ravel(), offsets, None, first_index=1, marks_width=False
        )
        yield text.replace(b",", b" ")

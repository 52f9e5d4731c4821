"""Records of the fitted pieces. `x_record` makes one, and `read_x` checks it and reads it."""

from collections.abc import Callable

import numpy as np

from softmargin._core import base
from softmargin._core.arguments import Kernel, Matrix, Supervision
from softmargin.models.calibration import SLOPES, Calibration
from softmargin.models.decisions import OneLabel
from softmargin.models.file.container import Fields
from softmargin.models.file.record import LARGEST, Record
from softmargin.models.file.values import labels_record, read_labels, read_strings
from softmargin.models.machines import KernelMachines, LinearMachines
from softmargin.models.outputs import output_count
from softmargin.models.trees import INNER, MAX_TREES, Machines, TreeMachines
from softmargin.models.vocabulary import TOKENIZER_VERSION, Vocabulary
from softmargin.system.resources import thread_count

FLOATS = (np.float32, np.float64)
FINITE = (-LARGEST, LARGEST)


def matrix_record(matrix: Matrix) -> Fields:
    rows, columns = map(int, matrix.shape)
    fields: Fields = {"rows": rows, "columns": columns}
    if matrix.offsets is None or matrix.indices is None:
        return fields | {"layout": "dense", "values": matrix.values}
    used = slice(matrix.offsets[-1])
    arrays = {"indices": matrix.indices[used], "values": matrix.values[used]}
    return fields | {"layout": "csr", "offsets": matrix.offsets} | arrays


def read_matrix(record: Record, rows: int | None = None, columns: int | None = None) -> Matrix:
    """A finite matrix, with so many rows and columns where those are given."""
    shape = record.integer("rows"), record.integer("columns")
    record.require(rows in (None, shape[0]), f"has {shape[0]} rows, not {rows}")
    record.require(columns in (None, shape[1]), f"has {shape[1]} columns, not {columns}")
    if record.choice("layout", "dense", "csr") == "dense":
        return Matrix(shape, record.array("values", shape, *FLOATS, within=FINITE))
    offsets = record.array("offsets", (shape[0] + 1,), np.int64)
    is_rising = offsets[0] == 0 and (offsets[:-1] <= offsets[1:]).all()
    record.require(is_rising, "must start at 0 and never fall", "offsets")
    stored = (int(offsets[-1]),)
    indices = record.array("indices", stored, np.int32, np.int64, within=(0, shape[1] - 1))
    return Matrix(shape, record.array("values", stored, *FLOATS, within=FINITE), indices, offsets)


def read_duals(record: Record, rows: int | None = None, columns: int | None = None) -> Matrix:
    record.choice("layout", "csr")
    return read_matrix(record, rows, columns)


def kernel_record(kernel: Kernel) -> Fields:
    return {
        "name": kernel.name,
        "gamma": float(kernel.gamma),
        "coef0": float(kernel.coef0),
        "degree": int(kernel.degree),
    }


def read_kernel(record: Record, *names: str) -> Kernel:
    name, gamma = record.choice("name", *names), record.number("gamma", 0)
    return Kernel(name, gamma, record.number("coef0"), record.integer("degree"))


def machines_record(machines: Machines) -> Fields:
    if isinstance(machines, LinearMachines):
        weights = matrix_record(machines.weights)
        return {"type": "linear", "weights": weights, "intercepts": machines.intercepts}
    if isinstance(machines, TreeMachines):
        return {
            "type": "trees",
            "nodes": machines_record(machines.nodes),
            "first_child": machines.first_child,
            "node_labels": machines.node_labels,
            "intercepts": machines.intercepts,
            "beam_width": int(machines.beam_width),
        }
    return {
        "type": "kernel",
        "kernel": kernel_record(machines.kernel),
        "support_vectors": matrix_record(machines.support_vectors),
        "duals": matrix_record(machines.duals),
        "intercepts": machines.intercepts,
        "tol": float(machines.tol),
    }


def read_machines(record: Record, outputs: int, features: int | None = None) -> Machines:
    readers: dict[str, Callable[..., Machines]] = {
        "linear": read_linear_machines,
        "kernel": _read_kernel_machines,
        "trees": _read_trees,
    }
    machines = readers[record.choice("type", *readers)](record, outputs, features)
    record.require(machines.features > 0, "must have a feature")
    return machines


def read_linear_machines(
    record: Record, outputs: int, features: int | None = None
) -> LinearMachines:
    record.choice("type", "linear")
    intercepts = record.floats("intercepts", (outputs,))
    return LinearMachines(read_matrix(record["weights"], features, outputs), intercepts)


def _read_trees(record: Record, outputs: int, features: int | None) -> TreeMachines:
    intercepts = record.floats("intercepts", (outputs,))
    labels = record.array("node_labels", (None,), np.int32, within=(INNER, outputs - 1))
    count = len(labels)
    firsts = record.array("first_child", (count + 1,), np.int32, within=(1, count))
    children = np.diff(firsts)
    is_forest = (
        firsts[0] <= MAX_TREES
        and firsts[-1] == count
        and (firsts[:-1] > np.arange(count)).all()
        and (children >= 0).all()
        and not children[labels != INNER].any()
        and (labels[: firsts[0]] == INNER).all()
    )
    record.require(is_forest, "must list trees level by level", "first_child")
    record["nodes"]["weights"].choice("layout", "csr")
    nodes = read_linear_machines(record["nodes"], count, features)
    record.require(nodes.weights.array().has_canonical_format, "must be in order", "nodes")
    return TreeMachines(nodes, firsts, labels, intercepts, record.integer("beam_width", 1))


def _read_kernel_machines(record: Record, outputs: int, features: int | None) -> KernelMachines:
    kernel = read_kernel(record["kernel"], "rbf", "poly", "sigmoid")
    intercepts = record.floats("intercepts", (outputs,))
    vectors = read_matrix(record["support_vectors"], None, features)
    duals = read_duals(record["duals"], vectors.shape[0], outputs)
    if min(vectors.shape) > 0 and not record.is_pickled:
        survey = base.survey(vectors, True, Supervision(thread_count(None)))
        record.require(survey.bad_value_row < 0, "are too large to square", "support_vectors")
        record.require(not survey.has_duplicates, "repeat a column in a row", "support_vectors")
    return KernelMachines(kernel, vectors, duals, intercepts, record.number("tol", 0))


def one_label_record(decision: OneLabel) -> Fields:
    return {
        "classes": labels_record(np.asarray(decision.classes)),
        "pairwise": bool(decision.pairwise),
        "calibration": decision.calibration and calibration_record(decision.calibration),
    } | ({} if decision.shifts is None else {"shifts": decision.shifts})


def read_one_label(record: Record) -> OneLabel:
    classes, pairwise = read_labels(record["classes"]), record.field("pairwise", bool)
    count = len(classes)
    record.require(count >= 2, "must number at least 2", "classes")
    record.require(len(set(classes.tolist())) == count, "must be distinct", "classes")
    record.require(count > 2 or not pairwise, "needs at least 3 classes", "pairwise")
    is_calibrated = "calibration" in record
    calibration = read_calibration(record["calibration"], count) if is_calibrated else None
    outputs = output_count(count, pairwise)
    shifts = record.floats("shifts", (outputs,)) if "shifts" in record else None
    return OneLabel(classes, calibration, pairwise, shifts)


def calibration_record(calibration: Calibration) -> Fields:
    offsets = {} if calibration.offsets is None else {"class_offsets": calibration.offsets}
    return {"factors": calibration.factors, "is_possible": calibration.is_possible, **offsets}


def read_calibration(record: Record, classes: int) -> Calibration:
    factors = record.array("factors", (SLOPES + 1,), np.float64, within=(0, 1e100))
    is_possible = record.array("is_possible", (classes,), np.bool_)
    record.require(is_possible.any(), "must allow a class", "is_possible")
    if "class_offsets" not in record:
        return Calibration(factors, is_possible)
    offsets = record.array("class_offsets", (classes,), np.float64, within=(-100, 100))
    return Calibration(factors, is_possible, offsets)


def vocabulary_record(vocabulary: Vocabulary) -> Fields:
    hashes = {"hashes": vocabulary.hashes} if len(vocabulary.hashes) else {}
    return {"utf8": vocabulary.joined} | hashes


def read_vocabulary(record: Record, *, may_be_hashed: bool = False) -> Vocabulary:
    vocabulary = read_strings(record, "utf8")
    if "hashes" in record:
        record.require(may_be_hashed, "are only for a tuned model", "hashes")
        vocabulary = Vocabulary(vocabulary.joined, record.array("hashes", (None,), np.uint64))
    if record.is_from_file:
        try:
            _ = vocabulary.index  # which the first document would need anyway
        except ValueError:
            raise record.fault("has a term twice") from None
    return vocabulary


def tokenizer_record() -> Fields:
    return {"version": TOKENIZER_VERSION}


def check_tokenizer(record: Record) -> None:
    if (version := record.integer("version", 1)) > TOKENIZER_VERSION:
        raise record.too_new(f"tokenizer version {version}")

"""Estimating how much of a file can be trained on in memory."""

from pathlib import Path

from softmargin.io import streams
from softmargin.system.budget import MemoryBudget
from softmargin.training.turns import LANES, solver_bytes
from softmargin.tuning.batches import MatrixBatches, TableBatches
from softmargin.tuning.text_plan import MAX_CHARACTERS

# The bytes that training in memory takes, for each byte of a file.
SVMLIGHT_GROWTH, WORDS_GROWTH, CHARACTERS_GROWTH, GROWTH_PER_CLASS = 5, 25, 60, 1.2
PACKED_FORMATS, USUAL_PACKING, MAX_PACKING = ("parquet", "xlsx"), 4, 100

Batches = TableBatches | MatrixBatches


def harmless_size(budget: MemoryBudget) -> float:
    """A file of so many bytes fits, whatever its classes."""
    return budget.rows / CHARACTERS_GROWTH


def fitting_fractions(budget: MemoryBudget, size: int, batches: Batches) -> tuple[float, float]:
    """Of the file's rows: with the features that the whole would get, and those of a sample."""
    if isinstance(batches, MatrixBatches):
        fits = min(_affordable(budget, size, SVMLIGHT_GROWTH, batches), _solvable(budget, batches))
        return fits, fits
    growth = max(WORDS_GROWTH, CHARACTERS_GROWTH * min(1, MAX_CHARACTERS / size))
    whole, sample = (_affordable(budget, size, g, batches) for g in (growth, CHARACTERS_GROWTH))
    return whole, sample


def _affordable(budget: MemoryBudget, size: int, growth: float, batches: Batches) -> float:
    """The fraction of the file that fits. The classes take at most the rest of the budget."""
    for_classes = GROWTH_PER_CLASS * machine_count(batches) * growth / CHARACTERS_GROWTH
    return max(budget.rows / growth, budget.total / (growth + for_classes)) / size


def _solvable(budget: MemoryBudget, batches: MatrixBatches) -> float:
    """The fraction of the rows on which the solver has room for one job."""
    rows, lanes = batches.rows, min(machine_count(batches), LANES)
    beside_every_feature = budget.solver - solver_bytes(0, batches.width, lanes)
    # Its tables leave out the features that fewer than two rows have.
    return max(
        beside_every_feature / solver_bytes(rows, 0, lanes),
        budget.solver / solver_bytes(rows, batches.entries / 2, lanes),
    )


def machine_count(batches: Batches) -> int:
    return 1 if batches.task == "regression" or batches.classes <= 2 else batches.classes


def content_size(path: Path, format: str, harmless: float) -> int:
    """Uncompressed, though a file that is sure to stay under `harmless` is not measured."""
    if path.is_dir():
        return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    size = path.stat().st_size
    if format in PACKED_FORMATS:
        return USUAL_PACKING * size
    with path.open("rb") as file:
        head = file.read(streams.SIGNATURE_BYTES)
    is_packed = head.startswith(tuple(packing.signature for packing in streams.COMPRESSIONS))
    if is_packed and MAX_PACKING * size > harmless:
        return sum(map(len, streams.blocks_of(path)))
    return size

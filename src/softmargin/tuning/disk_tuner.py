"""Training on all the rows of a large file, with the features and settings of its sample."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Floats, Longs, Matrix, Supervision
from softmargin.data import duplicates
from softmargin.data.labels import named
from softmargin.data.spellings import ByValue
from softmargin.models.decisions import Estimate, ManyLabels
from softmargin.models.machines import LinearMachines
from softmargin.system.budget import memory_budget
from softmargin.training.blockwise.disk_fit import fit_stored, outline_of
from softmargin.training.data import TrainingRows
from softmargin.training.linear_fit import LinearFit, LinearSettings
from softmargin.training.supervision import Supervisor
from softmargin.training.thinning import THINNED, thinning_notes
from softmargin.tuning.dataset import ValidationRows
from softmargin.tuning.disk_folds import HeldOutRows
from softmargin.tuning.folds import Division
from softmargin.tuning.large_file import LargeFile
from softmargin.tuning.machine_plan import MachineChoice
from softmargin.tuning.tasks import Classification
from softmargin.tuning.text_plan import Recipe, affords_characters
from softmargin.tuning.tuned_model import TunedModel
from softmargin.tuning.tuner import PRUNED, Tuner

MIN_OTHER_ROWS = 10  # beside those of the commonest class, to calibrate on
FEW_ROWS = 5  # of a class in the sample


def linear_pins(file: LargeFile, pins: dict[str, Any]) -> dict[str, Any]:
    """Keep the search to what can be trained from disk, and afforded for the whole file."""
    if file.sample.layout.text and not affords_characters(file.size, file.machines):
        pins = {"characters": None} | pins
    return pins | {"kernel": "linear", "multi_class": "ovr"}


class DiskTuner:
    """Stands in for the sample's `Tuner`. `on_progress` hears how many rows are on disk."""

    def __init__(
        self,
        file: LargeFile,
        tuner: Tuner,
        division: Division,
        supervisor: Supervisor,
        seed: int,
        on_progress: Callable[[int], None],
    ) -> None:
        known = division.known
        if not tuner.task.can_train(known):  # Then no test follows either.
            known = np.arange(len(file.sampled_rows))
        self._file, self._tuned = file, tuner.train(known, supervisor)
        self._tuner, model = tuner, self._tuned.model
        assert isinstance(model.machines, LinearMachines)
        self._tuned = replace(self._tuned, model=replace(model, machines=_emptied(model.machines)))
        chosen = self._tuned.settings
        kind = Recipe if file.sample.layout.text else MachineChoice
        settings = kind(C=chosen["C"], loss=chosen["loss"]).machine(seed, is_trial=False)
        assert isinstance(settings, LinearSettings)
        self._settings = replace(settings, budget=memory_budget())
        self._fit: LinearFit | None = None
        self._sketch = np.zeros(0, np.uint32)
        self._answering = tuner.answering
        held_out = HeldOutRows(file, tuner.data, division, known, supervisor.threads)
        self._write(held_out, supervisor.threads, on_progress)
        self._notes = [*self._lasting_notes(), *self._copy_notes(), *self._rarity_notes(known)]

    def train(self, rows: Longs, supervisor: Supervisor, *, is_last: bool = True) -> TunedModel:
        """On the whole file, but until the last time without the held-out rows.

        Machines that saw far more than the sample score otherwise, so they are calibrated anew.
        """
        own_rows, features = self._tuner.data.validation, self._tuned.model.features
        fit: LinearFit | None = None
        if not (is_last and (self._fit or own_rows)):
            weights = (~self._fold.is_held_out).astype(np.float64)
            stage = supervisor.for_stage(0.5) if is_last else supervisor
            fit = self._fit_stored(replace(self._data, sample_weights=weights), stage)
            if _can_calibrate(self._data.labels[self._fold.is_validated]):
                outputs = self._validated_outputs(fit.flat, supervisor.threads)
                self._answering = self._tuner.calibrate(outputs, self._truth)
        if is_last:
            fit = None  # so that two sets of weights are never held
            fit = self._fit_stored(self._data, supervisor)
        assert fit
        if own_rows:
            self._calibrate_on(own_rows, fit.flat, supervisor.threads)
        notes = [*self._notes, *self._answering.notes, *thinning_notes(fit.dropped)]
        if is_last:
            (matrix := self._file.matrix).close()
            notes.append(
                f"The temporary matrix took {matrix.nbytes / 1e6:,.0f} MB, and was read "
                f"{matrix.bytes_read / max(matrix.nbytes, 1):.0f} times."
            )
        return replace(
            self._tuned,
            model=self._answering.model(features, fit.machines),
            notes=notes,
            sketch=None if self._tuner.data.repeats_by_nature else self._sketch,
            shortfall=None if fit.convergence.converged else fit.convergence.shortfall(),
        )

    def _calibrate_on(self, rows: ValidationRows, machines: LinearMachines, threads: int) -> None:
        """If copies leave too few of the user's rows, the sample's calibration stays."""
        fresh = self._fold.own_validation
        truth = rows.truth.take(fresh)
        kinds = np.unique(truth.values, axis=0, return_inverse=True)[1]
        if len(fresh) == rows.inputs.size or _can_calibrate(kinds):
            model = replace(self._tuned.model, machines=machines)
            outputs = model.map_outputs(rows.inputs.take(fresh), threads, lambda own: own)
            self._answering = self._tuner.calibrate(outputs, truth)

    def _lasting_notes(self) -> list[str]:
        """Not those on the sample's own machines, which are replaced."""
        return [
            note
            for note in self._tuned.notes
            if not (note.startswith(PRUNED) or note.endswith(THINNED))
            and note not in self._tuner.answering.notes
        ]

    def _copy_notes(self) -> Iterator[str]:
        own_rows = self._tuner.data.validation
        if own_rows and (copies := own_rows.inputs.size - len(self._fold.own_validation)):
            yield (
                f"{copies:,} validation rows are copies of training rows outside the sample. They "
                "do not judge the model that trains on all the rows."
            )

    def _rarity_notes(self, known: Longs) -> Iterator[str]:
        data, task = self._data, self._tuner.task
        in_file = np.bincount(data.labels, minlength=len(data.classes))
        if data.label_sets:
            in_file = data.label_sets.array() @ in_file
        is_thin = (task.marks[known].sum(axis=0) < FEW_ROWS) & (in_file >= 2 * FEW_ROWS)
        if self._file.sample.layout.text and is_thin.any():
            yield (
                f"The features come from fewer than {FEW_ROWS} rows of "
                f"{named(task.classes[is_thin].tolist())}, so they may lack words that show such "
                "a class. More memory allows a larger sample."
            )

    def _fit_stored(self, data: TrainingRows, supervisor: Supervisor) -> LinearFit:
        fit = fit_stored(self._file.matrix, data, self._settings, supervisor, self._fit)
        self._fit = replace(fit, machines=_emptied(fit.flat))
        return fit

    def _validated_outputs(self, machines: LinearMachines, threads: int) -> Floats:
        parts, start = [], 0
        for block in self._file.matrix.batches():
            rows = np.flatnonzero(self._fold.is_validated[start : start + block.shape[0]])
            parts += [machines.scores(Matrix.of(block[rows]), threads)] if len(rows) else []
            start += block.shape[0]
        return np.concatenate(parts)

    def _write(
        self, held_out: HeldOutRows, threads: int, on_progress: Callable[[int], None]
    ) -> None:
        file, model = self._file, self._tuned.model
        codes: dict[Any, int] = {}  # for each label, or tuple of labels
        labels = []
        for rows in file.batches():
            inputs, targets = rows.inputs, rows.targets
            file.matrix.append(model.features.matrix(inputs, Supervision(threads)).array())
            labels.append(np.array([codes.setdefault(t, len(codes)) for t in targets], np.int32))
            keys = duplicates.row_keys(inputs, threads)
            held_out.add(rows, keys)
            self._sketch = duplicates.sketch_of(keys[1], self._sketch)
            on_progress(file.matrix.shape[0])
        if file.matrix.shape[0] != file.rows:
            raise ValueError(f"{file.sample.name} changed while it was being read.")
        numbers, kinds = np.concatenate(labels), list(codes)
        self._data = self._labelled(numbers, kinds)
        self._fold = held_out.finish(self._data.labels)
        own = (frozenset(kind) if type(kind) is tuple else kind for kind in kinds)
        self._truth = self._tuner.task.truth_of(
            np.fromiter(own, object)[numbers[self._fold.is_validated]]
        )

    def _labelled(self, codes: NDArray[np.int32], targets: list[Any]) -> TrainingRows:
        decision = self._tuned.model.decision
        assert not isinstance(decision, Estimate)
        count = len(decision.classes)
        places = ByValue(dict(zip(decision.classes.tolist(), range(count), strict=True)))
        data = outline_of(self._file.matrix, np.ones(len(codes)))
        if isinstance(decision, ManyLabels):
            entries = list(
                {(places.get(name), at) for at, own in enumerate(targets) for name in own}
            )
            shape = (count, len(targets) + 1)
            sets = sparse.csr_array((np.ones(len(entries)), np.transpose(entries)), shape)
            return replace(
                data,
                labels=codes,
                classes=np.arange(shape[1]),
                class_weights=np.ones(shape[1]),
                label_sets=Matrix.of(sets),
            )
        labels = np.array([places.get(target) for target in targets], np.int32)[codes]
        task, class_weight = self._tuner.task, self._tuned.settings["class_weight"]
        assert isinstance(task, Classification)
        weights = task.class_weights(labels, data.sample_weights, class_weight)
        return replace(data, labels=labels, classes=decision.classes, class_weights=weights)


def _can_calibrate(labels: NDArray[np.integer]) -> bool:
    counts = np.bincount(labels, minlength=1)
    return bool(counts.sum() - counts.max() >= MIN_OTHER_ROWS)


def _emptied(machines: LinearMachines) -> LinearMachines:
    """Without their weights, which the next fit replaces and does not read."""
    return replace(machines, weights=Matrix(machines.weights.shape, np.zeros(0)))

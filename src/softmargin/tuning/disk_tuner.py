"""Training on all the rows of a large file, with the features and settings of its sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Longs, Matrix, Supervision
from softmargin.data import duplicates
from softmargin.data.duplicates import Keys
from softmargin.data.spellings import ByValue
from softmargin.io.labelled_rows import groups_in
from softmargin.io.tables import Table
from softmargin.models.decisions import Estimate, ManyLabels
from softmargin.models.machines import LinearMachines
from softmargin.system.budget import memory_budget
from softmargin.training.blockwise.disk_fit import fit_stored, outline_of
from softmargin.training.data import TrainingRows
from softmargin.training.linear import LinearFit, LinearSettings
from softmargin.training.supervision import Supervisor
from softmargin.training.thinning import THINNED, thinning_notes
from softmargin.tuning.folds import Division
from softmargin.tuning.large_file import LargeFile
from softmargin.tuning.machine_plan import MachineChoice
from softmargin.tuning.tasks import Classification
from softmargin.tuning.text_plan import Recipe, affords_characters
from softmargin.tuning.tuned_model import TunedModel
from softmargin.tuning.tuner import Tuner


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
        self._file, self._tuned = file, tuner.train(division.known, supervisor)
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
        self._data, self._is_held_out = self._write(division, supervisor.threads, on_progress)

    def train(self, rows: Longs, supervisor: Supervisor, *, is_last: bool = True) -> TunedModel:
        """On the whole file, but until the last time without the held-out rows."""
        matrix, data = self._file.matrix, self._data
        if not is_last:
            data = replace(data, sample_weights=(~self._is_held_out).astype(np.float64))
        fit = fit_stored(matrix, data, self._settings, supervisor, self._fit)
        self._fit = replace(fit, machines=_emptied(fit.machines))
        notes = thinning_notes(fit.dropped)
        if is_last:
            matrix.close()
            notes.append(
                f"The temporary matrix took {matrix.nbytes / 1e6:,.0f} MB, and was read "
                f"{matrix.bytes_read / max(matrix.nbytes, 1):.0f} times."
            )
        return replace(
            self._tuned,
            model=replace(self._tuned.model, machines=self._tuner.shifted(fit.machines)),
            notes=[*(note for note in self._tuned.notes if not note.endswith(THINNED)), *notes],
            sketch=self._sketch,
            shortfall=None if fit.convergence.converged else fit.convergence.shortfall(),
        )

    def _write(
        self, division: Division, threads: int, on_progress: Callable[[int], None]
    ) -> tuple[TrainingRows, NDArray[np.bool_]]:
        file, model = self._file, self._tuned.model
        held_out = HeldOutRows(file, division, threads)
        codes: dict[Any, int] = {}  # for each label, or tuple of labels
        labels, masks = [], []
        for table, inputs, targets in file.batches():
            file.matrix.append(model.features.matrix(inputs, Supervision(threads)).array())
            labels.append(np.array([codes.setdefault(t, len(codes)) for t in targets], np.int32))
            keys = duplicates.row_keys(inputs, threads)
            masks.append(held_out.among(table, keys))
            self._sketch = duplicates.sketch_of(keys[1], self._sketch)
            on_progress(file.matrix.shape[0])
        if file.matrix.shape[0] != file.rows:
            raise ValueError(f"{file.sample.name} changed while it was being read.")
        is_held_out = np.concatenate(masks)
        is_held_out[file.sampled_rows[division.test]] = True
        return self._labelled(np.concatenate(labels), list(codes)), is_held_out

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


def _emptied(machines: LinearMachines) -> LinearMachines:
    """Without their weights, which the next fit replaces and does not read."""
    return replace(machines, weights=Matrix(machines.weights.shape, np.zeros(0)))


class HeldOutRows:
    """Finds, outside the sample, the rows that its division would have kept from a tested model.

    Those are later than every known row, or have a key or a group that only test rows have.
    """

    def __init__(self, file: LargeFile, division: Division, threads: int) -> None:
        sample, known = file.sample, division.known
        self._roles = sample.roles
        columns = self._columns(sample.table, duplicates.row_keys(sample.inputs, threads))
        self._of_test = [
            set(column[division.test]) - {*column[known], duplicates.BLANK, None}
            for column in columns
        ]
        self._last_time = None
        if division.is_by_time and sample.times is not None:
            self._last_time = sample.times[known].max()

    def among(self, table: Table | None, keys: Keys) -> NDArray[np.bool_]:
        found = np.zeros(len(keys[0]), bool)
        for column, of_test in zip(self._columns(table, keys), self._of_test, strict=True):
            found |= np.fromiter(map(of_test.__contains__, column.tolist()), bool, len(column))
        if table and self._roles and self._roles.time and self._last_time is not None:
            found |= table.times(self._roles.time) > self._last_time
        return found

    def _columns(self, table: Table | None, keys: Keys) -> list[NDArray[Any]]:
        groups = groups_in(table, self._roles) if table and self._roles else None
        return [*keys, np.array(groups, object)] if groups else [*keys]

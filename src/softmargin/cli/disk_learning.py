"""Training on all the rows of a large file, with the features and settings of its sample."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softmargin._core.arguments import Longs, Matrix, Supervision
from softmargin.cli import console
from softmargin.cli.large_file import LargeFile
from softmargin.cli.options import Pins
from softmargin.data.weights import balancing_weights
from softmargin.io.tables import Table
from softmargin.models.decisions import Estimate, ManyLabels
from softmargin.models.features import Inputs
from softmargin.training.blockwise.disk_fit import fit_stored, outline_of
from softmargin.training.data import TrainingRows
from softmargin.training.linear import LinearFit, LinearSettings
from softmargin.training.supervision import Supervisor
from softmargin.tuning.dataset import text_keys
from softmargin.tuning.machine_plan import MachineChoice
from softmargin.tuning.text_plan import MAX_CHARACTERS, Recipe
from softmargin.tuning.tuner import TunedModel, Tuner


def linear_pins(file: LargeFile, pins: Pins) -> Pins:
    """Keep the search to what can be trained from disk, and afforded for the whole file."""
    if file.sample.layout.text and file.size > MAX_CHARACTERS:
        pins = replace(pins, characters=pins.characters or "none")
    return replace(pins, kernel="linear", multi_class="ovr")


class DiskTuner:
    """Stands in for the sample's `Tuner`, whose rows but for the test's are `known`."""

    def __init__(
        self, file: LargeFile, tuner: Tuner, known: Longs, supervisor: Supervisor, seed: int
    ) -> None:
        self._file, self._tuned = file, tuner.train(known, supervisor)
        chosen = self._tuned.settings
        kind = Recipe if file.sample.layout.text else MachineChoice
        settings = kind(C=chosen["C"], loss=chosen["loss"]).machine(seed, is_trial=False)
        assert isinstance(settings, LinearSettings)
        self._settings = settings
        self._fit: LinearFit | None = None
        with console.progress("Writing the matrix") as update:
            self._data, self._is_held_out = self._write(known, supervisor.threads, update)

    def train(self, rows: Longs, supervisor: Supervisor, *, is_last: bool = True) -> TunedModel:
        """On the whole file; but until the last time, without the test's rows and their kin."""
        matrix, data = self._file.matrix, self._data
        if not is_last:
            data = replace(data, sample_weights=(~self._is_held_out).astype(np.float64))
        self._fit = fit = fit_stored(matrix, data, self._settings, supervisor, self._fit)
        notes = []
        if is_last:
            matrix.close()
            notes.append(
                f"The temporary matrix took {matrix.nbytes / 1e6:,.0f} MB, and was read "
                f"{matrix.bytes_read / max(matrix.nbytes, 1):.0f} times."
            )
        return replace(
            self._tuned,
            model=replace(self._tuned.model, machines=fit.machines),
            notes=[*self._tuned.notes, *notes],
            shortfall=None if fit.convergence.converged else fit.convergence.shortfall(),
        )

    def _write(
        self, known: Longs, threads: int, update: Any
    ) -> tuple[TrainingRows, NDArray[np.bool_]]:
        file, model = self._file, self._tuned.model
        kinship = HeldOutDuplicates(file, known)
        codes: dict[Any, int] = {}  # for each label, or set of labels
        labels, kin = [], []
        for table, rows, targets in file.batches():
            file.matrix.append(model.features.matrix(rows, Supervision(threads)).array())
            labels.append(np.array([codes.setdefault(t, len(codes)) for t in targets], np.int32))
            kin.append(kinship.is_kin(table, rows))
            update(f"{file.matrix.shape[0]:,} of {file.rows:,} rows")
        if file.matrix.shape[0] != file.rows:
            raise ValueError(f"{file.sample.name} changed while it was being read.")
        is_held_out = np.concatenate(kin)
        is_held_out[file.sampled_rows[kinship.tested]] = True
        return self._labelled(np.concatenate(labels), list(codes)), is_held_out

    def _labelled(self, codes: NDArray[np.int32], targets: list[Any]) -> TrainingRows:
        decision = self._tuned.model.decision
        assert not isinstance(decision, Estimate)
        places = {label: at for at, label in enumerate(decision.classes.tolist())}
        data = outline_of(self._file.matrix, np.ones(len(codes)))
        if isinstance(decision, ManyLabels):
            entries = [(places[label], at) for at, own in enumerate(targets) for label in own]
            shape = (len(places), len(targets) + 1)
            sets = sparse.csr_array((np.ones(len(entries)), np.transpose(entries)), shape)
            return replace(
                data,
                labels=codes,
                classes=np.arange(shape[1]),
                class_weights=np.ones(shape[1]),
                label_sets=Matrix.of(sets),
            )
        labels = np.array([places[target] for target in targets], np.int32)[codes]
        weights = np.ones(len(places))
        if self._tuned.settings["class_weight"] == "balanced":
            weights = balancing_weights(labels, data.sample_weights, len(places))
        return replace(data, labels=labels, classes=decision.classes, class_weights=weights)


class HeldOutDuplicates:
    """Finds, outside the sample, the rows that its split would have put with the test rows.

    Those are later than every known row, or have a text or a group that only test rows have.
    """

    def __init__(self, file: LargeFile, known: Longs) -> None:
        sample = file.sample
        self.tested = np.setdiff1d(np.arange(len(sample.targets)), known)
        self._roles = sample.roles
        self._test_keys = [
            np.setdiff1d(keys[self.tested], keys[known])
            for keys in self._keys(sample.table, sample.inputs)
        ]
        self._last_time = None
        if sample.times is not None and np.ptp(sample.times) and len(self.tested):
            self._last_time = sample.times[known].max()

    def is_kin(self, table: Table | None, rows: Inputs) -> NDArray[np.bool_]:
        found = np.zeros(rows.size, bool)
        for keys, of_test in zip(self._keys(table, rows), self._test_keys, strict=True):
            found |= np.isin(keys, of_test)
        if table and self._roles and self._roles.time and self._last_time is not None:
            found |= table.times(self._roles.time) > self._last_time
        return found

    def _keys(self, table: Table | None, rows: Inputs) -> list[Longs]:
        keys = [text_keys(rows.fields[0])] if rows.fields and not rows.cells else []
        if table and self._roles and self._roles.group:
            keys.append(text_keys(table.texts(self._roles.group)))
        return keys

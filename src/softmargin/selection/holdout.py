"""From a file's rows to a tested model: tune, test once, and train on every row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from softmargin._core.arguments import Longs
from softmargin.io.labelled_rows import LabelledRows
from softmargin.io.provenance import Provenance
from softmargin.models.file.writing import write_model
from softmargin.selection.findings import Case, Findings
from softmargin.selection.judging import MAX_CASES, Training, aim_name, judge, judge_file
from softmargin.system.errors import OptionError
from softmargin.training.supervision import Supervisor
from softmargin.tuning.dataset import dataset_of_file, with_validation
from softmargin.tuning.disk_tuner import DiskTuner, linear_pins
from softmargin.tuning.encoder_plan import Encoding
from softmargin.tuning.folds import Division
from softmargin.tuning.large_file import LargeFile
from softmargin.tuning.pins import checked_pins
from softmargin.tuning.records import read_tuned, tuned_record
from softmargin.tuning.search import Trial
from softmargin.tuning.tuned_model import TunedModel
from softmargin.tuning.tuner import Tuner


@dataclass(frozen=True, eq=False)
class TestedModel:
    tuned: TunedModel
    provenance: Provenance
    findings: Findings


class Holdout:
    """It tunes as the estimators do, so the same rows and seed give the same model."""

    def __init__(
        self,
        source: LabelledRows | LargeFile,
        pins: dict[str, Any],
        aim: str,
        seed: int,
        threads: int,
        validation: LabelledRows | None = None,
        earlier: TunedModel | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        """An `earlier` model's settings stand in for the search."""
        self._large = source if isinstance(source, LargeFile) else None
        self.rows = rows_of(source)
        self.row_count = self._large.rows if self._large else self.rows.inputs.size
        self._pins = linear_pins(self._large, pins) if self._large else pins
        if encoding and self._large:
            raise OptionError(
                "`encoder` needs the data in memory. Use fewer rows, or a larger `memory`."
            )
        self._encoding = encoding
        self._aim, self._seed, self._earlier = aim, seed, earlier
        self._data = dataset_of_file(self.rows, aim, threads)
        if validation:
            targets = validation.labelling.targets
            self._data = with_validation(self._data, validation.inputs, targets, threads)
        self.division = Division(self._data, seed)
        self.notes = [
            *self.rows.notes,
            *(validation.notes if validation else ()),
            *self._data.notes,
            *self.division.notes,
        ]

    def encode(self, supervisor: Supervisor) -> list[str]:
        """`tune` would do so too, but under its own progress bar. Returns notes."""
        notes = self._encoding.prepare(self._data, supervisor) if self._encoding else []
        self.notes += notes
        return notes

    def tune(self, supervisor: Supervisor, on_trial: Callable[[Trial], None]) -> Tuner:
        stage = supervisor.for_stage(0.7)
        return Tuner(
            self._data,
            self.division,
            self._pins,
            stage,
            self._seed,
            on_trial,
            self._earlier,
            self._encoding,
        )

    def finish(
        self,
        tuner: Tuner,
        test: LabelledRows | None,
        supervisor: Supervisor,
        on_written: Callable[[int], None],
    ) -> TestedModel:
        """Without rows to `test` on, a model that lacks the held-out ones is tested on those."""
        division, threads = self.division, supervisor.threads
        trainer: Tuner | DiskTuner = tuner
        if self._large:
            stage = supervisor.for_stage(0.2)
            trainer = DiskTuner(self._large, tuner, division, stage, self._seed, on_written)

        findings, name = Findings(), Path(self.rows.name).name
        if not test and len(division.test) and self._data.task.can_train(division.known):
            model = trainer.train(division.known, supervisor.for_stage(0.5), is_last=False).model
            model = Provenance.of(model, self.rows, name).spelt(model)
            training = self._training(division.known)
            findings = judge(model, self.rows, division.test, threads, training)
            del model, training
        every_row = np.arange(self.rows.inputs.size)
        tuned = trainer.train(every_row, supervisor)
        provenance = Provenance.of(tuned.model, self.rows, name)
        if test:
            model, training = provenance.spelt(tuned.model), self._training(every_row)
            findings = judge_file(model, test, threads, tuned.sketch, training)
        suspects = [
            Case(self.rows.place(row), self.rows.excerpt(row), label, suggested, None)
            for row, label, suggested, _ in tuned.suspects(MAX_CASES)
        ]
        findings = replace(
            findings,
            data=name,
            notes=list(dict.fromkeys([*self.notes, *tuned.notes, *findings.notes])),
            settings=tuned.settings,
            aim=aim_name(tuned.model, tuned.aim),
            trials=list(tuned.trials),
            suspects=suspects,
        )
        return TestedModel(tuned, provenance, findings)

    def save(self, tested: TestedModel, path: Path) -> None:
        """As the estimator that would fit the same model."""
        tuned, report, layout = tested.tuned, tested.findings.report, self.rows.layout
        if self._large:  # Its label issues were found in a sample of the file.
            rows = self._large.sampled_rows[tuned.label_issues.rows]
            tuned = replace(tuned, label_issues=tuned.label_issues._replace(rows=rows))
        parameters = self._pins | {"random_state": self._seed}
        if tuned.model.is_text_classifier and "kernel" not in tuned.settings:
            kind, parameters = "TextClassifier", checked_pins(parameters, has_text=True)
        else:
            kind = "TableRegressor" if self.rows.labelling.is_regression else "TableClassifier"
            features = [*layout.numbers, *layout.categories]
            parameters |= {"text": list(layout.text), "features": features or None}
        if kind == "TableRegressor":
            for name in ("multi_class", "class_weight", "n_trees"):
                parameters.pop(name, None)
        else:
            parameters["aim"] = self._aim
            if isinstance(parameters.get("class_weight"), dict):  # with the classes' own types
                parameters["class_weight"] = tuned.settings["class_weight"]
        if self._encoding:
            name = self._encoding.encoder.identity.name
            parameters |= {"encoder": name, "cascade": self._encoding.cascade}
        outcome = {"rows": self.row_count, "test_loss": report and report.loss}
        state = {"source": tested.provenance.record() | outcome} | tuned_record(tuned)
        write_model(path, kind, parameters, state, read_tuned)

    def _training(self, rows: Longs) -> Training:
        inputs, targets = self.rows.inputs, self.rows.labelling.targets
        return Training(inputs.take(rows), targets[rows], self._data.keys[rows])


def rows_of(source: LabelledRows | LargeFile) -> LabelledRows:
    return source.sample if isinstance(source, LargeFile) else source

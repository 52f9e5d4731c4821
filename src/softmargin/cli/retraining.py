"""What `train --settings-from` takes from an older model."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from softmargin.cli.saved import wants_cascade
from softmargin.io.labelled_rows import LabelledRows
from softmargin.io.layout import Layout
from softmargin.io.provenance import Provenance
from softmargin.io.roles import ColumnChoice
from softmargin.models.file.predictor import TUNED_KINDS
from softmargin.models.file.record import open_model
from softmargin.system.errors import OptionError
from softmargin.tuning.records import read_tuned
from softmargin.tuning.tuned_model import TunedModel


class OlderModel(NamedTuple):
    path: Path
    tuned: TunedModel
    provenance: Provenance
    aim: str  # as it was asked for
    cascade: bool

    @classmethod
    def read(cls, path: Path) -> OlderModel:
        with open_model(path) as record:
            if record.field("kind", str) not in TUNED_KINDS:
                raise OptionError(f"{path} is not a tuned model, so --settings-from cannot use it.")
            tuned, parameters, aim = read_tuned(record), record["parameters"], "auto"
            if "aim" in parameters:
                aim = parameters.choice("aim", "auto", "accuracy", "macro_f1")
            provenance = Provenance.read(record, tuned.model)
            return cls(path, tuned, provenance, aim, wants_cascade(record))

    def columns(self, named: ColumnChoice) -> ColumnChoice:
        """Its own stand in for those that the user has not named."""
        source, format = self.provenance, self.provenance.label_format
        if not named.label:
            separator = named.label_separator or format.separator
            task = named.task or (format.task if format.task != "classification" else None)
            named = replace(named, label=format.columns, task=task, label_separator=separator)
        if self.tuned.model.features.names and not (named.text or named.features):
            layout = Layout.of(self.tuned.model.features)
            text, features = (
                [name for name in names if name not in named.ignore]
                for names in (layout.text, layout.numbers + layout.categories)
            )
            named = replace(named, text=text, features=features)
        group, time = (None if own in named.ignore else own for own in (source.group, source.time))
        time = None if named.no_time else time
        return replace(named, group=named.group or group, time=named.time or time)

    def check(self, rows: LabelledRows) -> None:
        old, new = self.tuned.model.decision.task, rows.label_format.task
        if (old == "regression") != (new == "regression"):
            raise OptionError(f"{self.path} has settings for {old}, but the task here is {new}.")

"""What a model file notes about the data file that the command trained it on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from softmargin.io.label_columns import LabelFormat
from softmargin.io.labelled_rows import LabelledRows
from softmargin.models.decisions import Estimate
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.model import Model


@dataclass(frozen=True)
class Provenance:
    label_format: LabelFormat
    spellings: list[str] | None = None  # of the classes, unless that is how they print
    data: str | None = None  # the file's name
    group: str | None = None  # the columns that divided the rows
    time: str | None = None

    @classmethod
    def of(cls, model: Model, rows: LabelledRows, data: str) -> Provenance:
        classes = _classes(model)
        spellings = [rows.spellings.get(label, label) for label in classes]
        divided_by = (rows.roles.group, rows.roles.time) if rows.roles else ()
        is_respelt = spellings != classes and not rows.label_format.positions
        return cls(
            rows.label_format, list(map(str, spellings)) if is_respelt else None, data, *divided_by
        )

    @classmethod
    def read(cls, top: Record, model: Model) -> Provenance:
        source = top["source"] if "source" in top else Record({})

        def text(name: str) -> str | None:
            return source.field(name, str) if name in source else None

        def texts(name: str) -> list[str]:
            listing = source.listing(name) if name in source else Record({})
            return [listing.field(number, str) for number in listing.fields]

        columns = tuple(texts("labels") or filter(None, [text("label")]))
        spellings, count = texts("spellings"), len(_classes(model))
        is_sound = len(set(spellings)) == len(spellings) in (0, count)
        source.require(is_sound, "must name each class once", "spellings")
        positions = source.integer("positions", count, count) if "positions" in source else 0
        format = LabelFormat(columns, model.decision.task, text("label_separator"), positions)
        return cls(format, spellings or None, text("data"), text("group"), text("time"))

    def record(self) -> Fields:
        columns = self.label_format.columns
        return {
            "data": self.data,
            "label": columns[0] if len(columns) == 1 else None,
            "labels": list(columns) if len(columns) > 1 else None,
            "label_separator": self.label_format.separator,
            "positions": self.label_format.positions or None,
            "spellings": self.spellings,
            "group": self.group,
            "time": self.time,
        }

    def spelt(self, model: Model) -> Model:
        """The model, answering with the labels as its file spelt them."""
        if self.spellings is None or isinstance(model.decision, Estimate):
            return model
        classes = np.array(self.spellings, object)
        return replace(model, decision=replace(model.decision, classes=classes))


def _classes(model: Model) -> list[Any]:
    return [] if isinstance(model.decision, Estimate) else list(model.decision.classes.tolist())

"""The record of a model that was tuned and trained by a `Tuner`."""

from typing import Any

import numpy as np

from softmargin.models.decisions import Estimate
from softmargin.models.file import model_pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.predictor import read_aim, read_sketch
from softmargin.models.file.record import Record
from softmargin.models.file.values import parameters_record, read_value
from softmargin.tuning.search import Trial
from softmargin.tuning.tasks import LabelIssues
from softmargin.tuning.tuned_model import TunedModel


def tuned_record(tuned: TunedModel) -> Fields:
    trials = [{"settings": parameters_record(s), "score": score} for s, score in tuned.trials]
    return model_pieces.model_record(tuned.model) | {
        "training": {
            "settings": parameters_record(tuned.settings),
            "trials": trials,
            "score": tuned.score,
            "notes": tuned.notes,
            "doubts": tuned.label_issues._asdict(),
            "shortfall": tuned.shortfall,
            "sketch": tuned.sketch,
            "aim": tuned.aim,
        }
    }


def read_tuned(record: Record) -> TunedModel:
    model, training = model_pieces.read_model(record), record["training"]
    notes = training.listing("notes")
    classes = 0 if isinstance(model.decision, Estimate) else len(model.decision.classes)
    return TunedModel(
        model,
        _read_settings(training["settings"]),
        [
            Trial(_read_settings(t["settings"]), t.number("score"))
            for t in training.records("trials")
        ],
        training.number("score") if "score" in training else None,
        [notes.field(number, str) for number in notes.fields],
        _read_label_issues(training["doubts"], classes),
        training.field("shortfall", str) if "shortfall" in training else None,
        read_sketch(record),
        read_aim(record),
    )


def _read_settings(record: Record) -> dict[str, Any]:
    return {name: read_value(record, name) for name in record.fields}


def _read_label_issues(record: Record, classes: int) -> LabelIssues:
    rows = record.array("rows", (None,), np.int64, within=(0, 2**62))
    given, suggested = (
        record.array(name, rows.shape, np.int64, within=(-1, classes - 1))
        for name in ("given", "suggested")
    )
    return LabelIssues(rows, given, suggested, record.floats("margins", rows.shape))

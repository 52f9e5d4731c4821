"""The record of a model that was tuned and trained by a `Learner`."""

from typing import Any

import numpy as np

from softmargin.models.decisions import Estimate
from softmargin.models.file import model_pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.file.values import parameters_record, read_value
from softmargin.training.goals import Doubts
from softmargin.training.learning import Learnt
from softmargin.training.search import Trial


def learnt_record(learnt: Learnt) -> Fields:
    trials = [{"settings": parameters_record(s), "score": score} for s, score in learnt.trials]
    return model_pieces.model_record(learnt.model) | {
        "training": {
            "settings": parameters_record(learnt.settings),
            "trials": trials,
            "score": learnt.score,
            "notes": learnt.notes,
            "doubts": learnt.doubts._asdict(),
            "shortfall": learnt.shortfall,
        }
    }


def read_learnt(record: Record) -> Learnt:
    model, training = model_pieces.read_model(record), record["training"]
    notes = training.listing("notes")
    classes = 0 if isinstance(model.decision, Estimate) else len(model.decision.classes)
    return Learnt(
        model,
        _read_settings(training["settings"]),
        [
            Trial(_read_settings(t["settings"]), t.number("score"))
            for t in training.records("trials")
        ],
        training.number("score") if "score" in training else None,
        [notes.field(number, str) for number in notes.fields],
        _read_doubts(training["doubts"], classes),
        training.field("shortfall", str) if "shortfall" in training else None,
    )


def _read_settings(record: Record) -> dict[str, Any]:
    return {name: read_value(record, name) for name in record.fields}


def _read_doubts(record: Record, classes: int) -> Doubts:
    rows = record.array("rows", (None,), np.int64, within=(0, 2**62))
    given, suggested = (
        record.array(name, rows.shape, np.int64, within=(-1, classes - 1))
        for name in ("given", "suggested")
    )
    return Doubts(rows, given, suggested, record.floats("margins", rows.shape))

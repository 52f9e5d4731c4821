"""The record of a text classifier's fit."""

from dataclasses import asdict

import numpy as np

from softmargin.models.file import pieces, text_pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.text_machines import TextMachines
from softmargin.training.goals import Doubts
from softmargin.training.recipe import Recipe, Trial
from softmargin.training.text import TextFit


def text_fit_record(fit: TextFit) -> Fields:
    return {
        "text": text_pieces.text_features_record(fit.machines.features),
        "machines": pieces.machines_record(fit.machines.machines),
        "decision": text_pieces.decision_record(fit.decision),
        "precision_curve": text_pieces.curve_record(fit.curve),
        "training": {
            "settings": _recipe_record(fit.recipe),
            "trials": [_recipe_record(recipe) | {"score": score} for recipe, score in fit.trials],
            "score": fit.score,
            "notes": fit.notes,
            "doubts": fit.doubts._asdict(),
            "shortfall": fit.shortfall,
        },
    }


def read_text_fit(record: Record) -> TextFit:
    features = text_pieces.read_text_features(record["text"])
    decision = text_pieces.read_decision(record["decision"])
    machines = pieces.read_linear_machines(
        record["machines"], decision.outputs, int(features.starts[-1])
    )
    training = record["training"]
    notes = training.listing("notes")
    return TextFit(
        TextMachines(features, machines),
        decision,
        text_pieces.read_curve(record["precision_curve"]),
        _read_recipe(training["settings"]),
        [Trial(_read_recipe(trial), trial.number("score")) for trial in training.records("trials")],
        training.number("score") if "score" in training else None,
        [notes.field(number, str) for number in notes.fields],
        _read_doubts(training["doubts"], len(decision.classes)),
        training.field("shortfall", str) if "shortfall" in training else None,
    )


def _recipe_record(recipe: Recipe) -> Fields:
    return asdict(recipe) | {"char_ngrams": list(recipe.char_ngrams)}


def _read_recipe(record: Record) -> Recipe:
    lengths = record.listing("char_ngrams")
    shortest = lengths.integer("0", 1, 2**62)
    return Recipe(
        punctuation=record.field("punctuation", bool),
        word_ngrams=record.integer("word_ngrams", 1),
        characters=record.choice("characters", "char_wb", "char", None),
        char_ngrams=(shortest, lengths.integer("1", shortest, 2**62)),
        weighting=record.choice("weighting", "idf", "divergence"),
        loss=record.choice("loss", "squared_hinge", "hinge", "ranking"),
        C=record.number("C", 0),
        class_weight=record.choice("class_weight", "balanced", None),
    )


def _read_doubts(record: Record, classes: int) -> Doubts:
    rows = record.array("rows", (None,), np.int64, within=(0, 2**62))
    given, suggested = (
        record.array(name, rows.shape, np.int64, within=(-1, classes - 1))
        for name in ("given", "suggested")
    )
    return Doubts(rows, given, suggested, record.floats("margins", rows.shape))

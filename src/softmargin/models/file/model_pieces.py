"""Records of a `Model`: its features, and what turns its machines' outputs into answers."""

import numpy as np

from softmargin._core.arguments import Analysis, Weighting
from softmargin.models.columns import Category, Column, Number
from softmargin.models.decisions import LABEL_KNOTS, Decision, Estimate, ManyLabels, OneLabel
from softmargin.models.features import Features
from softmargin.models.file import pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.file.values import labels_record, read_labels, read_strings
from softmargin.models.model import Model
from softmargin.models.operating_points import ClassCurves, Curves, PrecisionCurve, ValidationLabels
from softmargin.models.text_features import Block, TextFeatures
from softmargin.models.vocabulary import Vocabulary

UNITS = ("tokens", "tokens_and_punctuation", "char", "char_wb")
SCALES = (0, 1e10)  # of features, which must stay finite in float32
CURVE = ("thresholds", "precisions", "coverages", "assured")


def model_record(model: Model) -> Fields:
    features = model.features
    return {
        "text": features.text and text_features_record(features.text),
        "columns": list(map(_column_record, features.columns)),
        "machines": pieces.machines_record(model.machines),
        "decision": decision_record(model.decision),
    } | _curves_record(model.curve)


def read_model(record: Record) -> Model:
    text = read_text_features(record["text"]) if "text" in record else None
    features = Features(text, tuple(map(_read_column, record.records("columns"))))
    record.require(len(set(features.names)) == len(features.names), "repeat a name", "columns")
    decision = read_decision(record["decision"])
    width = features.width if text or features.columns else None
    machines = pieces.read_machines(record["machines"], decision.outputs, width)
    curve = None if isinstance(decision, Estimate) else _read_curves(record, len(decision.classes))
    return Model(
        features if width else Features(given=machines.features), machines, decision, curve
    )


def _column_record(column: Column) -> Fields:
    common = {"name": column.name, "mark": float(column.mark)}
    if isinstance(column, Number):
        return {"type": "number", **common, "centre": column.centre, "factor": column.factor}
    return {"type": "category", **common, "categories": Vocabulary.of(column.categories).joined}


def _read_column(record: Record) -> Column:
    name, mark = record.field("name", str), record.number("mark", *SCALES)
    if record.choice("type", "number", "category") == "number":
        return Number(name, record.number("centre"), record.number("factor", 0), mark)
    categories = tuple(read_strings(record, "categories").terms())
    record.require(0 < len(categories) == len(set(categories)), "must be distinct", "categories")
    return Category(name, categories, mark)


def text_features_record(features: TextFeatures) -> Fields:
    return {
        "tokenizer": pieces.tokenizer_record(),
        "columns": Vocabulary.of(features.columns).joined,
        "blocks": list(map(_block_record, features.blocks)),
    }


def read_text_features(record: Record) -> TextFeatures:
    pieces.check_tokenizer(record["tokenizer"])
    columns = tuple(read_strings(record, "columns").terms())
    record.require(len(set(columns)) == len(columns), "must be distinct", "columns")
    last_field = len(columns) if len(columns) > 1 else 0
    blocks = tuple(_read_block(block, last_field) for block in record.records("blocks"))
    record.require(blocks and blocks[0].has_words, "must start with one of words", "blocks")
    return TextFeatures(columns, blocks)


def _block_record(block: Block) -> Fields:
    return {
        "field": block.field,
        "units": block.analysis.units,
        "shortest": block.analysis.ngram_range[0],
        "longest": block.analysis.ngram_range[1],
        "vocabulary": pieces.vocabulary_record(block.vocabulary),
        "factors": block.weighting.factors,
        "length": block.weighting.length,
    }


def _read_block(record: Record, last_field: int) -> Block:
    shortest = record.integer("shortest", 1, 2**62)
    ngram_range = shortest, record.integer("longest", shortest, 2**62)
    analysis = Analysis(record.choice("units", *UNITS), ngram_range, lowercase=True, compose=True)
    vocabulary = pieces.read_vocabulary(record["vocabulary"], may_be_hashed=True)
    factors = record.array("factors", (vocabulary.size,), np.float32, within=SCALES)
    weighting = Weighting("logarithm", factors, "l2", record.number("length", *SCALES))
    return Block(record.integer("field", 0, last_field), analysis, vocabulary, weighting)


def decision_record(decision: Decision) -> Fields:
    if isinstance(decision, Estimate):
        return {"type": "estimate"}
    if isinstance(decision, OneLabel):
        return {"type": "one_label", **pieces.one_label_record(decision)}
    classes = {"classes": labels_record(decision.classes)}
    names: tuple[str, ...] = ("thresholds", "needs_one", "slope", "offset", "is_matrix")
    names += () if decision.bends is None else ("bends",)
    return {"type": "many_labels", **classes, **{name: getattr(decision, name) for name in names}}


def read_decision(record: Record) -> Decision:
    kind = record.choice("type", "one_label", "many_labels", "estimate")
    if kind == "estimate":
        return Estimate()
    if kind == "one_label":
        record.require("calibration" in record, "is missing", "calibration")
        return pieces.read_one_label(record)
    classes = read_labels(record["classes"])
    record.require(0 < len(classes) == len(set(classes.tolist())), "must be distinct", "classes")
    thresholds, needs_one = (
        record.floats("thresholds", classes.shape),
        record.field("needs_one", bool),
    )
    return ManyLabels(
        classes,
        thresholds,
        needs_one,
        record.number("slope", 0),
        record.number("offset"),
        record.field("is_matrix", bool),
        record.array("bends", LABEL_KNOTS.shape, np.float64, within=(-1e6, 1e6))
        if "bends" in record
        else None,
    )


def _curves_record(curves: Curves | None) -> Fields:
    if isinstance(curves, ClassCurves):
        fields = curves.labels._asdict() | {"cuts": curves.cuts, "assured": curves.assured}
        return {"class_curves": fields}
    return {"precision_curve": curves and {name: getattr(curves, name) for name in CURVE}}


def _read_curves(model: Record, classes: int) -> Curves | None:
    if "class_curves" in model:
        return _read_class_curves(model["class_curves"], classes)
    if "precision_curve" not in model:
        return None
    record = model["precision_curve"]
    thresholds = record.floats(CURVE[0], (None,))
    return PrecisionCurve(
        thresholds, *(record.floats(name, thresholds.shape) for name in CURVE[1:])
    )


def _read_class_curves(record: Record, count: int) -> ClassCurves:
    classes = record.array("classes", (None,), np.int32, within=(0, count - 1))
    labels = ValidationLabels(
        classes,
        record.array("probabilities", classes.shape, np.float64, within=(0, 1)),
        record.array("weights", classes.shape, np.float64, within=(5e-324, 1e100)),
        *(record.array(name, classes.shape, np.bool_) for name in ("is_true", "is_given")),
    )
    cuts = record.array("cuts", (None,), np.float64, within=(0, 1))
    record.require(len(cuts), "must not be empty", "cuts")
    assured = record.array("assured", (count, len(cuts)), np.float32, within=(0, 1))
    return ClassCurves(labels, cuts, assured)

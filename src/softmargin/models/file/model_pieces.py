"""Records of a `Model`: its features, and what turns its machines' outputs into answers."""

from dataclasses import asdict, replace

import numpy as np

from softmargin._core.arguments import Analysis, Weighting
from softmargin.models.cascade import Gate
from softmargin.models.columns import Category, Column, Number
from softmargin.models.decisions import LABEL_KNOTS, Decision, Estimate, ManyLabels, OneLabel
from softmargin.models.encoders.embedding import Embedding
from softmargin.models.encoders.encoder import PROBES, Encoder, Identity
from softmargin.models.features import Features
from softmargin.models.file import pieces
from softmargin.models.file.container import Fields
from softmargin.models.file.record import Record
from softmargin.models.file.values import labels_record, read_labels, read_strings
from softmargin.models.machines import KernelMachines
from softmargin.models.model import Model
from softmargin.models.operating_points import ClassCurves, Curves, PrecisionCurve, ValidationLabels
from softmargin.models.text_features import Block, TextFeatures
from softmargin.models.vocabulary import Vocabulary

UNITS = ("tokens", "tokens_and_punctuation", "char", "char_wb")
SCALES = (0, 1e10)  # of features, which must stay finite in float32
CURVE = ("thresholds", "precisions", "coverages", "assured")


def model_record(model: Model) -> Fields:
    fields = _stage_record(model) | {"decision": decision_record(model.decision)}
    if model.cascade:
        first, gate = model.cascade
        fields["cascade"] = _stage_record(first) | asdict(gate)
    return fields | _curves_record(model.curve)


def _stage_record(model: Model) -> Fields:
    features = model.features
    return {
        "text": features.text and text_features_record(features.text),
        "columns": list(map(_column_record, features.columns)),
        "machines": pieces.machines_record(model.machines),
    } | ({"embedding": _embedding_record(features.embedding)} if features.embedding else {})


def read_model(record: Record) -> Model:
    decision = read_decision(record["decision"])
    model = _read_stage(record, decision)
    if isinstance(decision, Estimate):
        return model
    model = replace(model, curve=_read_curves(record, len(decision.classes)))
    if "cascade" not in record:
        return model
    own = record["cascade"]
    first = _read_stage(own, decision)
    own.require(_inputs_of(first) == _inputs_of(model), "must read the model's columns")
    gate = Gate(own.number("least_sureness", 0), own.number("scale", 1e-3, 1e3))
    return replace(model, cascade=(first, gate))


def _inputs_of(model: Model) -> tuple[object, ...]:
    features = model.features
    return features.text and features.text.columns, [(type(c), c.name) for c in features.columns]


def _read_stage(record: Record, decision: Decision) -> Model:
    embedding = _read_embedding(record["embedding"]) if "embedding" in record else None
    text = None
    if "text" in record or embedding:
        text = read_text_features(record["text"], needs_words=not embedding)
    features = Features(text, tuple(map(_read_column, record.records("columns"))), 0, embedding)
    record.require(len(set(features.names)) == len(features.names), "repeat a name", "columns")
    width = features.width if text or features.columns else None
    machines = pieces.read_machines(record["machines"], decision.outputs, width)
    is_joined = embedding and features.named_width
    record.require(
        not (is_joined and isinstance(machines, KernelMachines)), "must be linear", "machines"
    )
    return Model(features if width else Features(given=machines.features), machines, decision)


def _embedding_record(embedding: Embedding) -> Fields:
    return embedding.encoder.identity._asdict() | {
        "centre": embedding.centre,
        "length": embedding.length,
    }


def _read_embedding(record: Record) -> Embedding:
    centre = record.array("centre", (None,), np.float32, within=(-2, 2))
    record.require(len(centre), "must not be empty", "centre")
    revision, digest = (
        record.field(name, str) if name in record else None for name in ("revision", "digest")
    )
    probes = record.array("probes", (len(PROBES), len(centre)), np.float32, within=(-2, 2))
    encoder = Encoder(Identity(record.field("name", str), revision, digest, probes))
    return Embedding(encoder, centre, record.number("length", *SCALES))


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


def read_text_features(record: Record, *, needs_words: bool = True) -> TextFeatures:
    pieces.check_tokenizer(record["tokenizer"])
    columns = tuple(read_strings(record, "columns").terms())
    record.require(len(set(columns)) == len(columns), "must be distinct", "columns")
    last_field = len(columns) if len(columns) > 1 else 0
    blocks = tuple(_read_block(block, last_field) for block in record.records("blocks"))
    record.require(
        blocks[0].has_words if blocks else not needs_words, "must start with one of words", "blocks"
    )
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

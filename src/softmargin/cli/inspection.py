"""The `inspect` command."""

from pathlib import Path
from typing import Any

from softmargin.cli import console
from softmargin.io.provenance import Provenance
from softmargin.models import explanation
from softmargin.models.decisions import Estimate
from softmargin.models.file.predictor import TUNED_KINDS, read_predictor
from softmargin.models.file.record import Record, open_model
from softmargin.models.file.values import read_value
from softmargin.models.machines import KernelMachines
from softmargin.models.model import Model
from softmargin.selection.rendering import TextTable, label_text
from softmargin.tuning.records import read_tuned

SOURCE_FACTS = ("data", "rows", "label", "label_separator", "test_loss")
MAX_CLASSES = 100  # whose terms are printed


def inspect(path: Path, terms: int, as_json: bool) -> None:
    with open_model(path) as record:
        facts, model = _summary(record)
    tops = explanation.top_terms(model, terms) if model and explanation.can_explain(model) else {}
    if as_json:
        listing = {str(label): [term._asdict() for term in top] for label, top in tops.items()}
        return console.print_json(facts | {"top_terms": listing})

    shown = {
        name.replace("_", " ").capitalize(): _as_text(fact)
        for name, fact in facts.items()
        if fact not in (None, [], {})
    }
    title = "Top terms" + (
        f" of the first {MAX_CLASSES} classes" if len(tops) > MAX_CLASSES else ""
    )
    rows = [
        [label_text(label), ", ".join(label_text(term.text, 30) for term in top)]
        for label, top in list(tops.items())[:MAX_CLASSES]
    ]
    console.print_tables(
        console.facts_table(label_text(path), shown), TextTable(title, "<<", [], rows)
    )


def _summary(record: Record) -> tuple[dict[str, Any], Model | None]:
    kind, parameters = record.field("kind", str), record["parameters"]
    facts: dict[str, Any] = {"kind": kind}
    settings = {name: read_value(parameters, name) for name in parameters.fields}
    if kind.endswith("Vectorizer") or settings.get("kernel") == "precomputed":
        return facts | {"settings": settings}, None

    tuned = read_tuned(record) if kind in TUNED_KINDS else None
    model = tuned.model if tuned else read_predictor(record)
    facts |= {"task": model.decision.task, "columns": model.features.names}
    if not isinstance(model.decision, Estimate):
        facts["classes"] = model.decision.classes.tolist()
    facts["features"] = model.features.width
    if isinstance(model.machines, KernelMachines):
        facts["support_vectors"] = model.machines.support_vectors.shape[0]
    if embedding := model.features.embedding:
        facts["encoder"], facts["encoder_revision"], *_ = embedding.encoder.identity
    if "source" in record:
        source, format = record["source"], Provenance.read(record, model).label_format
        facts |= {name: read_value(source, name) for name in SOURCE_FACTS if name in source.fields}
        facts["label"] = ", ".join(format.columns) or None
    if tuned is None:
        return facts | {"settings": settings}, model
    return facts | {
        "aim": tuned.aim,
        "validation_score": tuned.score,
        "settings": tuned.settings,
        "notes": tuned.notes,
    }, model


def _as_text(fact: Any) -> str:
    if isinstance(fact, dict):
        return console.settings_text(fact)
    if isinstance(fact, list):
        return console.listed(fact)
    return format(fact, {int: ",", float: ".4g"}.get(type(fact), ""))

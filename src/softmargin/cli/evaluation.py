"""Judging a model on labelled rows, and the command that does so."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Longs
from softmargin.cli.console import print_json, say
from softmargin.cli.dataset import Dataset, matching_data
from softmargin.cli.labels import Labels
from softmargin.cli.options import Reading
from softmargin.cli.paths import check_outputs
from softmargin.cli.saved import SavedModel
from softmargin.data.duplicates import input_keys
from softmargin.data.labels import Targets, has_sets, plain, read_targets
from softmargin.models import explanation
from softmargin.models.decisions import OneLabel, top_classes
from softmargin.models.features import Inputs
from softmargin.models.model import Model
from softmargin.selection.findings import Answers, Case, Findings
from softmargin.selection.scoring import evaluate_predictions
from softmargin.system.files import replacing

MAX_CASES, TOP_TERMS = 25, 10


def evaluate(
    saved: SavedModel,
    path: Path,
    label: str | None,
    page: Path | None,
    threads: int | None,
    reading: Reading,
    as_json: bool,
) -> None:
    check_outputs([page], [saved.path, path])
    labels = Labels(label or saved.label, saved.model.decision.task, saved.label_separator)
    data = matching_data(path, saved.layout, labels, reading)
    say(*data.notes)
    findings = judge(saved.model, data, np.arange(len(data.targets)), threads)
    assert findings.report
    if page:
        write_page(page, replace(findings, facts={"Model": saved.path.name}), saved.model)
    if as_json:
        print_json({"report": findings.report.to_dict(), "notes": data.notes})
    else:
        print(findings.report)


def judge(
    model: Model,
    data: Dataset,
    rows: Longs,
    threads: int | None,
    known: tuple[Inputs, Targets] | None = None,
) -> Findings:
    """`known` is what the model was trained on."""
    inputs, decision = data.inputs.take(rows), model.decision
    answers, confidence = _answers(model, inputs, threads)
    predicted = read_targets(answers, "the predictions")
    truth = _in_terms_of(model, data.targets[rows])
    training: dict[str, Any] = {}
    if known:
        training = {
            "y_train": known[1],
            "predicted_train": model.map_outputs(known[0], threads, decision.predict),
            "input_keys": input_keys(_comparable(inputs), _comparable(known[0])),
        }
    report = evaluate_predictions(truth, predicted, task=decision.task, **training)

    badness = _badness(truth, predicted, confidence, decision.task)
    worst = [
        Case(
            data.place(rows[at]),
            data.excerpt(rows[at]),
            plain(truth[at]),
            plain(predicted[at]),
            None if confidence is None else float(confidence[at]),
        )
        for at in np.argsort(-badness, kind="stable")[:MAX_CASES]
        if badness[at] > 0
    ]
    return Findings(
        data=Path(data.name).name,
        report=report,
        answers=Answers(truth, predicted, confidence),
        worst_errors=worst,
        notes=data.notes,
    )


def write_page(path: Path, findings: Findings, model: Model) -> None:
    from softmargin.selection.page import render

    terms = explanation.top_terms(model, TOP_TERMS) if explanation.can_explain(model) else {}
    with replacing(path) as file:
        file.write(render(replace(findings, top_terms=terms)).encode(errors="backslashreplace"))


def _answers(model: Model, rows: Inputs, threads: int | None) -> tuple[NDArray[Any], Floats | None]:
    """The predictions and, for a calibrated model of one class a row, their probabilities."""
    decision = model.decision
    if not (isinstance(decision, OneLabel) and decision.calibration):
        return model.map_outputs(rows, threads, decision.predict), None
    best = model.map_outputs(rows, threads, partial(top_classes, decision, count=1))[:, 0]
    return decision.classes[best["position"]], best["value"]


def _in_terms_of(model: Model, targets: Targets) -> Targets:
    """A table's labels are strings, but a model saved from Python may have other classes."""
    classes = getattr(model.decision, "classes", np.zeros(0, object)).tolist()
    if targets.dtype != object or not classes or isinstance(classes[0], str):
        return targets

    def converted(label: Any) -> Any:
        try:
            return float({"true": 1, "false": 0}.get(str(label).lower(), label))
        except ValueError:
            raise ValueError(
                f"The model's classes are numbers, but a label is {label!r}."
            ) from None

    values = [list(map(converted, row)) if has_sets(targets) else converted(row) for row in targets]
    return read_targets(values, "the labels")


def _comparable(rows: Inputs) -> Any:
    if rows.matrix:
        return rows.matrix.array()
    texts = [np.array(field, object) for field in rows.fields[:1]]
    return np.column_stack([*texts, *rows.cells.values()])


def _badness(
    truth: Targets, predicted: Targets, confidence: Floats | None, task: str
) -> NDArray[Any]:
    if task == "regression":
        return np.asarray(np.abs(truth - predicted))
    if task == "multilabel":
        return np.array([len(own ^ other) for own, other in zip(truth, predicted, strict=True)])
    return np.asarray((truth != predicted) * (1.0 if confidence is None else confidence))

"""Judging a model on a file's labelled rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softmargin._core.arguments import Floats, Longs
from softmargin.data.duplicates import key_numbers, row_keys
from softmargin.data.inputs import Inputs
from softmargin.data.labels import Targets, aligned, plain
from softmargin.io.labelled_rows import LabelledRows
from softmargin.models import explanation
from softmargin.models.answering import Answerer, Demands
from softmargin.models.decisions import Estimate
from softmargin.models.model import Model
from softmargin.selection import caveats
from softmargin.selection.answers import answers_of
from softmargin.selection.findings import Case, Findings
from softmargin.selection.promises import with_promises
from softmargin.selection.scoring import evaluate_predictions
from softmargin.system.files import replacing

MAX_CASES, TOP_TERMS = 25, 10
NO_DEMANDS = Demands()


class Training(NamedTuple):
    """What a model was trained on."""

    inputs: Inputs
    targets: Targets
    keys: NDArray[np.uint64]


def judge_file(
    model: Model,
    data: LabelledRows,
    threads: int | None,
    sketch: NDArray[np.uint32] | None,
    training: Training | None = None,
    demands: Demands = NO_DEMANDS,
) -> Findings:
    """On all its rows, with notes on how they differ from those of training."""
    findings = judge(model, data, np.arange(data.inputs.size), threads, training, demands)
    assert findings.answers
    notes = [*data.notes, *_caveats(model, data.inputs, findings.answers.truth, sketch)]
    return replace(findings, notes=notes)


def _caveats(
    model: Model, inputs: Inputs, truth: Targets, sketch: NDArray[np.uint32] | None
) -> Iterator[str]:
    if not isinstance(model.decision, Estimate):
        yield from caveats.unknown_label_notes(truth, model.decision.classes)
    yield from caveats.gap_notes(model.features.gaps(inputs), inputs.size)
    yield from caveats.seen_notes(inputs, sketch)


def judge(
    model: Model,
    data: LabelledRows,
    rows: Longs,
    threads: int | None,
    training: Training | None,
    demands: Demands = NO_DEMANDS,
) -> Findings:
    inputs, decision = data.inputs.take(rows), model.decision
    truth = _in_terms_of(model, data.labelling.targets[rows])
    answers, ranked = answers_of(model, inputs, truth, threads, demands._replace(precision=None))
    predicted, confidence = answers.predicted, answers.confidence
    of_training: dict[str, Any] = {}
    if training:
        of_training = {
            "y_train": _in_terms_of(model, training.targets),
            "predicted_train": model.map_outputs(training.inputs, threads, decision.predict),
            "input_keys": key_numbers(row_keys(inputs)[1], training.keys),
        }
    report = evaluate_predictions(
        truth, predicted, task=decision.task, ranked=ranked, **of_training
    )
    if demands.has_promises:
        given = Answerer(model, demands).answer(inputs, threads)
        report = with_promises(report, truth, predicted, given, demands)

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
        answers=answers,
        worst_errors=worst,
    )


def aim_name(model: Model, aim: str | None) -> str:
    if model.decision.task == "regression":
        return "R²"
    if aim == "macro_f1":
        return "macro-F1"
    return "micro-F1" if model.decision.task == "multilabel" else "accuracy"


def write_page(path: Path, findings: Findings, model: Model) -> None:
    from softmargin.selection.page import render

    terms = explanation.top_terms(model, TOP_TERMS) if explanation.can_explain(model) else {}
    with replacing(path) as file:
        file.write(render(replace(findings, top_terms=terms)).encode(errors="backslashreplace"))


def _in_terms_of(model: Model, targets: Targets) -> Targets:
    decision = model.decision
    return targets if isinstance(decision, Estimate) else aligned(targets, decision.classes)


def _badness(
    truth: Targets, predicted: Targets, confidence: Floats | None, task: str
) -> NDArray[Any]:
    if task == "regression":
        return np.asarray(np.abs(truth - predicted))
    if task == "multilabel":
        return np.array([len(own ^ other) for own, other in zip(truth, predicted, strict=True)])
    return np.asarray((truth != predicted) * (1.0 if confidence is None else confidence))

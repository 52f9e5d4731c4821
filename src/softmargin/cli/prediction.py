"""The `predict` command."""

import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from softmargin.cli import console
from softmargin.cli.options import Reading, UsageError
from softmargin.cli.paths import STANDARD, check_outputs
from softmargin.cli.saved import SavedModel
from softmargin.io.tables import RowWriter
from softmargin.models.decisions import Estimate, ManyLabels, OneLabel, top_classes
from softmargin.models.features import Inputs
from softmargin.models.model import Model
from softmargin.models.outputs import SCORES_AT_A_TIME
from softmargin.system.files import replacing

DIGITS = 6  # of a probability
OTHER_SUFFIXES = (".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".gz", ".bz2", ".xz", ".zip")


class Request(NamedTuple):
    keep: list[str]
    top_k: int | None
    probabilities: bool
    precision: float | None
    as_json: bool
    threads: int | None


def predict(
    saved: SavedModel, data: Path, output: Path | None, request: Request, reading: Reading
) -> None:
    output = output or STANDARD
    check_outputs([output], [saved.path, data])
    if (suffix := output.suffix.lower()) in OTHER_SUFFIXES:
        raise UsageError(f"The results are CSV or JSON Lines, and cannot be written as {suffix}.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        request = request._replace(as_json=True)
    answerer = Answerer(saved.model, request)
    kept = list(dict.fromkeys(request.keep))
    header = [*(f"input_{n}" if n in answerer.names else n for n in kept), *answerer.names]
    is_typed = data == STANDARD and console.invite_typing()

    notes: dict[str, None] = {}
    writer, count = None, 0
    is_piped = output == STANDARD
    # A bar would cut into what is typed, and into what `head` or `less` shows.
    has_room = not is_typed and (
        not is_piped or (sys.stdout.seekable() and not sys.stdout.isatty())
    )
    with (
        nullcontext(sys.stdout.buffer) if is_piped else replacing(output) as file,
        console.progress("Predicting", shown=has_room) as update,
    ):
        for table, rows in saved.layout.batches(data, reading, kept):
            copied = [] if table is None else list(map(table.texts, kept))
            writer = writer or RowWriter(file, header, "jsonl" if request.as_json else "csv")
            for start in range(0, rows.size, answerer.rows_at_a_time):
                part = slice(start, start + answerer.rows_at_a_time)
                writer.write(
                    [*(column[part] for column in copied), *answerer.columns(rows.take(part))]
                )
            file.flush()
            count += rows.size
            update(f"{count:,} rows")
            notes |= dict.fromkeys([] if table is None else table.notes)
    console.say(*notes)


class Answerer:
    """Makes the output's columns. JSON Lines nests what CSV spreads out."""

    def __init__(self, model: Model, request: Request) -> None:
        self._model, self._request, decision = model, request, model.decision
        self._predict: Any = decision.predict
        self.names, self.rows_at_a_time = ["label"], 2**16
        if not (request.top_k or request.probabilities or request.precision):
            return
        if isinstance(decision, Estimate):
            raise UsageError("The model estimates a number, which has no probability.")
        if isinstance(decision, OneLabel) and decision.calibration is None:
            raise UsageError(
                "The model has no probabilities: it was fitted with probability=False."
            )
        self._labeller: OneLabel | ManyLabels = decision
        self.rows_at_a_time = max(1, SCORES_AT_A_TIME // 16 // len(decision.classes))

        if request.precision:
            threshold, _, coverage = model.abstention(request.precision)
            self._predict = partial(decision.predict, least_probability=threshold)
            console.say(f"At that precision, {coverage:.0%} of the validation labels were given.")
        if request.top_k:
            ranks = range(1, min(request.top_k, len(decision.classes)) + 1)
            spread = [f"{name}_{rank}" for rank in ranks for name in ("label", "probability")]
            self.names += ["top"] if request.as_json else spread
        if request.probabilities:
            spread = [f"probability({label})" for label in decision.classes.tolist()]
            self.names += ["probabilities"] if request.as_json else spread

    def columns(self, rows: Inputs) -> list[Any]:
        request = self._request
        if len(self.names) == 1:
            return [self._model.map_outputs(rows, request.threads, self._predict).tolist()]
        outputs = self._model.map_outputs(rows, request.threads, lambda outputs: outputs)
        columns, classes = [self._predict(outputs).tolist()], self._labeller.classes
        if request.top_k:
            top = top_classes(self._labeller, outputs, request.top_k)
            labels, chances = classes[top["position"]], top["value"].round(DIGITS)
            if request.as_json:
                pairs = map(zip, labels.tolist(), chances.tolist())
                columns.append([[{"label": a, "probability": b} for a, b in row] for row in pairs])
            else:
                ranks = zip(labels.T.tolist(), chances.T.tolist(), strict=True)
                columns += [column for rank in ranks for column in rank]
        if request.probabilities:
            chances = self._labeller.probabilities(outputs).round(DIGITS)
            if request.as_json:
                names = list(map(str, classes))
                columns.append([dict(zip(names, row, strict=True)) for row in chances.tolist()])
            else:
                columns += chances.T.tolist()
        return columns

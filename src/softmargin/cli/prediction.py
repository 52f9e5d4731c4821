"""The `predict` command."""

import csv
import json
import re
import sys
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from softmargin.cli import console
from softmargin.cli.options import Reading
from softmargin.cli.outputs import FileKind, Output, check_outputs
from softmargin.cli.paths import STANDARD, input_file
from softmargin.cli.saved import SavedModel
from softmargin.data.inputs import Inputs
from softmargin.io.tables import RowWriter
from softmargin.models.answering import Answerer, Demands
from softmargin.models.decisions import Decision, Estimate, ManyLabels, OneLabel, top_classes
from softmargin.models.model import Model
from softmargin.models.outputs import SCORES_AT_A_TIME
from softmargin.selection.caveats import gap_notes
from softmargin.system.errors import OptionError
from softmargin.system.files import replacing

DIGITS = 6  # of a probability
RESULT_NAME = re.compile(r"(label|probability)_\d+|probability\(.*|probabilities|top")
OTHER_SUFFIXES = (".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".gz", ".bz2", ".xz", ".zip")


class Request(NamedTuple):
    keep: list[str]
    top_k: int | None
    probabilities: bool
    demands: Demands
    as_json: bool
    threads: int | None


def predict(
    saved: SavedModel, data: Path, output: Path | None, request: Request, reading: Reading
) -> None:
    output = output or STANDARD
    if (suffix := output.suffix.lower()) in OTHER_SUFFIXES:
        raise OptionError(f"The results are CSV or JSON Lines, and cannot be written as {suffix}.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        request = request._replace(as_json=True)
    results = ResultColumns(saved.model, request, bool(saved.provenance.label_format.positions))
    kept = list(dict.fromkeys(request.keep))
    header = [*(f"input_{n}" if n in results.names else n for n in kept), *results.names]
    if output.name == saved.provenance.data and output.exists():
        raise OptionError(f"{output} has the name of the file that the model was trained on.")
    older = FileKind("a file of such predictions", partial(_holds_predictions, set(header)))
    replaced = check_outputs([Output(output, older)], [saved.path, data])
    is_typed = data == STANDARD and console.invite_typing()

    notes: dict[str, None] = {}
    gaps: Counter[tuple[str, str]] = Counter()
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
        for table, rows, news in saved.layout.batches(input_file(data), reading.options, kept):
            copied = [] if table is None else list(map(table.texts, kept))
            writer = writer or RowWriter(file, header, "jsonl" if request.as_json else "csv")
            for start in range(0, rows.size, results.rows_at_a_time):
                part = slice(start, start + results.rows_at_a_time)
                writer.write(
                    [*(column[part] for column in copied), *results.columns(rows.take(part))]
                )
            file.flush()
            count += rows.size
            update(f"{count:,} rows")
            notes |= dict.fromkeys(news)
            gaps += saved.model.features.gaps(rows)
    console.say(*notes, *gap_notes(gaps, count), *(writer.notes if writer else ()), *replaced)


def _holds_predictions(header: set[str], head: bytes) -> bool:
    """Labelled data has a `label` too, but also columns that these results would not have."""
    line = head.decode(errors="replace").partition("\n")[0]
    try:
        names = json.loads(line) if line.startswith("{") else next(csv.reader([line]))
    except ValueError, RecursionError, csv.Error:
        return False
    return "label" in names and all(name in header or RESULT_NAME.fullmatch(name) for name in names)


class ResultColumns:
    """Makes the output's columns. JSON Lines nests what CSV spreads out."""

    def __init__(self, model: Model, request: Request, as_marks: bool) -> None:
        self._model, self._request, decision = model, request, model.decision
        self.names, self.rows_at_a_time = ["label"], 2**16
        if request.top_k or request.probabilities or request.demands.has_promises:
            self._add_probabilities(decision)
        self._answerer = Answerer(model, request.demands, as_marks=as_marks)
        if precision := request.demands.precision:
            coverage = model.abstention(precision).coverage
            console.say(f"At that precision, {coverage:.0%} of the validation labels were given.")

    def _add_probabilities(self, decision: Decision) -> None:
        request = self._request
        if isinstance(decision, Estimate):
            raise OptionError("The model estimates a number, which has no probability.")
        if isinstance(decision, OneLabel) and decision.calibration is None:
            raise OptionError(
                "The model has no probabilities: it was fitted with probability=False."
            )
        self._labeller: OneLabel | ManyLabels = decision
        self.rows_at_a_time = max(1, SCORES_AT_A_TIME // 16 // len(decision.classes))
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
            return [self._answerer.answer(rows, request.threads).tolist()]
        outputs = self._model.map_outputs(rows, request.threads, lambda outputs: outputs)
        columns = [self._answerer.of_outputs(rows, outputs, request.threads).tolist()]
        classes = self._labeller.classes
        if request.top_k:
            top = top_classes(self._labeller, outputs, request.top_k)
            labels, chances = classes[top["position"]], top["value"].round(DIGITS)
            if request.as_json:
                pairs = map(zip, labels.tolist(), chances.tolist(), strict=True)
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

"""The `explain` command."""

import sys
from pathlib import Path

from softmargin.cli import console
from softmargin.cli.options import Reading
from softmargin.cli.paths import input_file
from softmargin.cli.saved import SavedModel
from softmargin.data.inputs import Inputs
from softmargin.io.tables import read_table
from softmargin.models import explanation
from softmargin.models.decisions import Estimate
from softmargin.models.model import Model
from softmargin.system.errors import OptionError


def row_of(
    saved: SavedModel, text: str | None, data: Path | None, row: int | None, reading: Reading
) -> Inputs:
    if data is None:
        if saved.text:
            raise OptionError("--text names a column of --data. Give a text itself without it.")
        if row or not saved.layout.is_one_text:
            raise OptionError("Name a file with --data, and one of its rows with --row.")
        if text is None:
            console.invite_typing()
            lines = read_table(sys.stdin.buffer, format="lines", encoding=reading.encoding)
            text = "\n".join(lines.texts("text"))
        return Inputs([[text]])
    if text is not None:
        raise OptionError("Give a text or --data, but not both.")
    passed = 0
    for _, rows, notes in saved.layout.batches(input_file(data), reading.options, []):
        console.say(*notes)
        if (at := (row or 1) - 1 - passed) < rows.size:
            return rows.take(slice(at, at + 1))
        passed += rows.size
    raise OptionError(f"{data} has only {passed:,} rows.")


def explain(model: Model, row: Inputs, label: str | None, terms: int | None, as_json: bool) -> None:
    classes = [] if isinstance(model.decision, Estimate) else model.decision.classes.tolist()
    chosen = {str(name): name for name in classes}.get(label, label) if label is not None else None
    found = explanation.explain(model, row, chosen)
    if not as_json:
        return print(found.to_text(terms or explanation.SHOWN_TERMS))
    console.print_json(vars(found) | {"terms": [term._asdict() for term in found.terms[:terms]]})

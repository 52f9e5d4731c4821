"""The `split` command."""

import io
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from softmargin.cli.console import print_json, say
from softmargin.cli.description import PARTS, facts_of, split_sizes
from softmargin.cli.options import Columns, Reading
from softmargin.cli.outputs import FileKind, Output, check_outputs
from softmargin.cli.paths import require_names, rereadable, stem_of
from softmargin.io.labelled_rows import LabelledRows, rows_to_train_on
from softmargin.io.svmlight import write_svmlight
from softmargin.io.tables import RowWriter, Table
from softmargin.io.tables.numbers import read_number
from softmargin.system.files import replacing
from softmargin.system.resources import thread_count
from softmargin.tuning.dataset import dataset_of_file
from softmargin.tuning.folds import Division


def _columns(table: Table, rows: LabelledRows) -> dict[str, list[Any]]:
    """Spelt so that each part reads as the whole does. A stored index goes first."""
    labels, task = rows.label_format.columns, rows.label_format.task
    numbers = {*rows.layout.numbers, *(labels if task == "regression" else ())}
    columns: dict[str, list[Any]] = {}
    for name in dict.fromkeys([*table.index_names, *table.names]):
        # fastText's one label is a list, and a list in JSON would mean several labels a row.
        is_class = name in labels and task == "classification"
        if table.kind(name) == "list" and not is_class:
            columns[name] = table.lists(name)
        elif name in numbers and _depends_on_mark(table, name):
            columns[name] = table.numbers(name).tolist()
        else:
            columns[name] = table.texts(name)
    return columns


def _depends_on_mark(table: Table, name: str) -> bool:
    """Whether a column has commas, or points that separate thousands."""
    texts = table.texts(name)
    if any("," in text for text in texts):
        return True
    row = next((row for row, text in enumerate(texts) if "." in text), None)
    if row is None:
        return False
    with_point, _ = read_number(texts[row])
    # The tolerance is for float32, whose text has fewer digits than its value.
    return with_point is None or not math.isclose(
        with_point, table.numbers(name)[row], rel_tol=1e-6
    )


def _format_for(table: Table, columns: dict[str, list[Any]]) -> str:
    """CSV, unless it cannot hold every cell as it is."""
    if table.format == "jsonl" or "list" in map(table.kind, table.names):
        return "jsonl"
    trial = RowWriter(io.BytesIO(), list(columns))
    trial.write(list(columns.values()))
    return "jsonl" if trial.notes else "csv"


def write_split(
    path: Path, folder: Path, seed: int, columns: Columns, reading: Reading, as_json: bool
) -> None:
    require_names(output=folder)
    rows = rows_to_train_on(rereadable(path), columns.choice, reading.options)
    data, table = dataset_of_file(rows, "accuracy", thread_count(None)), rows.table
    division = Division(data, seed)
    parts, notes = division.three_parts(), [*rows.notes, *data.notes, *division.notes]
    columns_out = {} if table is None else _columns(table, rows)
    format = "svm" if table is None else _format_for(table, columns_out)
    paths = [folder / f"{stem_of(path)}.{part}.{format}" for part in PARTS]
    folder.mkdir(parents=True, exist_ok=True)
    older_part = FileKind("a part of an older split", lambda _: all(map(Path.exists, paths)))
    notes += check_outputs([Output(target, older_part) for target in paths], [path])

    with ExitStack() as stack:  # None is replaced until all are written.
        for target, chosen in zip(paths, parts, strict=True):
            file = stack.enter_context(replacing(target))
            if table is not None:
                cells = [[column[row] for row in chosen] for column in columns_out.values()]
                RowWriter(file, list(columns_out), format).write(cells)
            elif len(chosen) and rows.inputs.matrix:
                labels = list(rows.labelling.targets[chosen])
                write_svmlight(rows.inputs.matrix.array()[chosen], labels, file)

    facts = (f"{name}: {fact}" for name, fact in facts_of(rows).items())
    say(*facts, *notes, f"Split {split_sizes(division)}")
    if not as_json:
        return say(*(f"Wrote {target}" for target in paths))
    written = zip(PARTS, paths, parts, strict=True)
    files = {part: {"file": str(target), "rows": len(chosen)} for part, target, chosen in written}
    print_json({"method": division.method, **files, "notes": notes})

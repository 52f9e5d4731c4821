"""The `split` command, and how it and `train` describe their rows."""

import io
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from softmargin.cli.console import listed, print_json, say
from softmargin.cli.options import Columns, Reading
from softmargin.cli.outputs import FileKind, Output, check_outputs
from softmargin.cli.paths import rereadable, stem_of
from softmargin.io.labelled_rows import LabelledRows, rows_to_train_on
from softmargin.io.svmlight import write_svmlight
from softmargin.io.tables import RowWriter, Table
from softmargin.system.files import replacing
from softmargin.system.resources import thread_count
from softmargin.tuning.dataset import dataset_of_file
from softmargin.tuning.folds import Division

PARTS = ("train", "validation", "test")


def facts_of(rows: LabelledRows) -> dict[str, str]:
    if not (rows.roles and rows.table):
        indices = f"svmlight indices up to {rows.layout.width - 1:,}, as they are"
        return {"Label": rows.label_format.task, "Features": indices}
    facts = {
        "Label": str(rows.label_format),
        "Text": listed(rows.roles.text),
        "Numbers": listed(rows.roles.numbers),
        "Categories": listed(rows.roles.categories),
        "Time": rows.roles.time,
        "Group": rows.roles.group,
        "Not used": listed(rows.roles.unused(rows.table, rows.label_format.columns)),
    }
    return {name: fact for name, fact in facts.items() if fact}


def describe(division: Division, *, is_tested: bool = True, is_validated: bool = True) -> str:
    parts = zip(PARTS, division.three_parts(), (True, is_validated, is_tested), strict=True)
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows, shown in parts if shown and len(rows))
    return f"{division.method}: {sizes}"


def _columns(table: Table, rows: LabelledRows) -> dict[str, list[Any]]:
    """A stored index goes first, and a decimal comma becomes a point, so that parts read alike."""
    numbers = {*rows.layout.numbers, *rows.label_format.columns * rows.labelling.is_regression}
    columns: dict[str, list[Any]] = {}
    for name in dict.fromkeys([*table.index_names, *table.names]):
        kind, texts = table.kind(name), table.texts(name)
        columns[name] = table.lists(name) if kind == "list" else list(texts)
        if name in numbers and any("," in text for text in texts):
            columns[name] = table.numbers(name).tolist()
    return columns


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
    say(*facts, *notes, f"Split {describe(division)}")
    if not as_json:
        return say(*(f"Wrote {target}" for target in paths))
    written = zip(PARTS, paths, parts, strict=True)
    files = {part: {"file": str(target), "rows": len(chosen)} for part, target, chosen in written}
    print_json({"method": division.method, **files, "notes": notes})

"""The split of `train`, and the command that writes it."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from softmargin._core.arguments import Longs
from softmargin.cli.console import print_json, say
from softmargin.cli.dataset import Dataset, training_data
from softmargin.cli.options import Columns, Reading
from softmargin.cli.paths import check_outputs, stem_of
from softmargin.data.groups import group_numbers
from softmargin.io.svmlight import write_svmlight
from softmargin.io.tables import RowWriter
from softmargin.selection.splitting import Split, caveats, quiet_split
from softmargin.system.files import replacing
from softmargin.tuning.dataset import text_keys

SHARES = (0.8, 0.1, 0.1)
PARTS = ("train", "validation", "test")


class Division(NamedTuple):
    parts: Split
    method: str
    notes: list[str]

    def __str__(self) -> str:
        sizes = (
            f"{len(rows):,} {name}"
            for name, rows in zip(PARTS, self.parts, strict=True)
            if len(rows)
        )
        return f"{self.method}: {', '.join(sizes)}"


def divide(data: Dataset, shares: Sequence[float], seed: int) -> Division:
    def attempt(times: Longs | None, groups: Longs | None) -> tuple[Split, bool]:
        parts = quiet_split(data.targets, times, groups, shares, data.labels.task, seed)
        wanted = np.multiply(shares, len(data.targets)) // 4
        return parts, all(len(rows) >= least for rows, least in zip(parts, wanted, strict=True))

    notes = []
    if data.times is not None and np.ptp(data.times):
        parts, _ = attempt(data.times, data.groups)
        return Division(
            parts, "by time, with the latest rows held out", list(caveats(parts, shares))
        )
    if data.times is not None:
        notes.append("Every row has the same time, so the split cannot go by it.")

    is_even = False
    if data.inputs.fields and not data.inputs.cells:
        keys = [text_keys(data.inputs.fields[0]), *([] if data.groups is None else [data.groups])]
        parts, is_even = attempt(None, group_numbers(*keys))
        if not is_even and len(np.unique(keys[0])) < len(data.targets):
            notes.append("There are too few distinct texts to keep their copies on one side.")
    if not is_even:
        parts, _ = attempt(None, data.groups)
    return Division(parts, "at random", [*notes, *caveats(parts, shares)])


def write_split(
    path: Path, folder: Path, seed: int, columns: Columns, reading: Reading, as_json: bool
) -> None:
    data = training_data(path, columns, reading)
    division, table = divide(data, SHARES, seed), data.table
    has_lists = table is not None and "list" in map(table.kind, table.names)
    format = "svm" if table is None else "jsonl" if has_lists or table.format == "jsonl" else "csv"
    paths = [folder / f"{stem_of(path)}.{part}.{format}" for part in PARTS]
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs(paths, [path])

    with ExitStack() as stack:  # None is replaced until all are written.
        for target, rows in zip(paths, division.parts, strict=True):
            file = stack.enter_context(replacing(target))
            if table is not None:
                part = table.take(rows)
                cells = [
                    (part.lists if table.kind(n) == "list" else part.texts)(n) for n in table.names
                ]
                RowWriter(file, table.names, format).write(cells)
            elif len(rows) and data.inputs.matrix:
                write_svmlight(data.inputs.matrix.array()[rows], list(data.targets[rows]), file)

    notes = [*data.notes, *division.notes]
    say(*(f"{name}: {fact}" for name, fact in data.facts.items()), *notes, f"Split {division}")
    if not as_json:
        return say(*(f"Wrote {target}" for target in paths))
    written = zip(PARTS, paths, division.parts, strict=True)
    files = {part: {"file": str(target), "rows": len(rows)} for part, target, rows in written}
    print_json({"method": division.method, **files, "notes": notes})

"""How `train` and `split` describe their rows."""

from softmargin.cli.console import listed
from softmargin.io.labelled_rows import LabelledRows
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


def split_sizes(division: Division, *, is_tested: bool = True, is_validated: bool = True) -> str:
    parts = zip(PARTS, division.three_parts(), (True, is_validated, is_tested), strict=True)
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows, shown in parts if shown and len(rows))
    return f"{division.method}: {sizes}"

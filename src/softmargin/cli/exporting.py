"""The `export` command."""

from pathlib import Path

from softmargin.cli.console import say
from softmargin.cli.outputs import EXPORT, Output, check_outputs
from softmargin.cli.saved import SavedModel
from softmargin.io.libsvm_models import Format, export_model, suitable_format


def export(path: Path, output: Path, format: Format | None, first_index: int | None) -> None:
    replaced = check_outputs([Output(output, EXPORT)], [path])
    saved = SavedModel.read(path, first_index=first_index)
    index = saved.svmlight_index() if saved.model.features.given else 1
    format = format or suitable_format(saved.model)
    say(*export_model(saved.model, output, format, first_index=index), *replaced, f"Wrote {output}")

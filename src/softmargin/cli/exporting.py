"""The `export` command."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from softmargin.cli.console import say
from softmargin.cli.outputs import EXPORT, FileKind, Output, check_outputs
from softmargin.cli.saved import SavedModel
from softmargin.io.libsvm_models import Format, export_model, suitable_format
from softmargin.models.decisions import Estimate
from softmargin.models.model import Model
from softmargin.system.errors import OptionError

PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# Protobuf writes the version of the format first, and then the producer's name.
ONNX_EXPORT = FileKind(
    "an ONNX model from this command", re.compile(rb"\x08.\x12\x0asoftmargin", re.DOTALL).match
)


def export(
    path: Path, output: Path, format: Format | Literal["onnx"] | None, first_index: int | None
) -> None:
    if format is None and output.suffix.lower() == ".onnx":
        format = "onnx"
    replaced = check_outputs([Output(output, ONNX_EXPORT if format == "onnx" else EXPORT)], [path])
    saved = SavedModel.read(path, first_index=first_index)
    notes = _write_onnx(saved, output) if format == "onnx" else _write_text(saved, output, format)
    say(*notes, *replaced, f"Wrote {output}")


def _write_onnx(saved: SavedModel, output: Path) -> list[str]:
    from softmargin.io.onnx_models.writing import export_onnx  # which needs an extra

    if saved.first_index is not None:
        raise OptionError("--first-index is not for ONNX, whose input has the model's own columns.")
    return export_onnx(_with_typed_labels(saved), output, is_tuned=saved.is_tuned)


def _with_typed_labels(saved: SavedModel) -> Model:
    """The command holds labels as its file spelt them. Plain integers need not be strings."""
    model, spellings = saved.model, saved.provenance.spellings
    are_integers = spellings and all(map(PLAIN_INTEGER.fullmatch, spellings))
    if not are_integers or isinstance(model.decision, Estimate):
        return model
    return replace(model, decision=replace(model.decision, classes=np.array(spellings, np.int64)))


def _write_text(saved: SavedModel, output: Path, format: Format | None) -> list[str]:
    index = saved.svmlight_index() if saved.model.features.given else 1
    format = format or suitable_format(saved.model)
    return export_model(saved.model, output, format, first_index=index)

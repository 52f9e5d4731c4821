"""Writing a model as LIBSVM or LIBLINEAR would have."""

import os
from typing import Literal

from softmargin.io.libsvm_models.formats import liblinear_text, libsvm_text
from softmargin.io.libsvm_models.plain import is_linear, plain_model
from softmargin.models.model import Model
from softmargin.system.files import replacing

__all__ = ["Format", "export_model", "suitable_format"]

Format = Literal["libsvm", "liblinear"]
WRITERS = {"libsvm": libsvm_text, "liblinear": liblinear_text}


def suitable_format(model: Model) -> Format:
    """LIBLINEAR's wherever it will do, since it predicts faster."""
    return "liblinear" if is_linear(model.machines) and not model.is_pairwise else "libsvm"


def export_model(
    model: Model, path: str | os.PathLike[str], format: Format, *, first_index: int
) -> list[str]:
    """Write the model for that tool's predictor, and return notes on how the two differ.

    `first_index` is the svmlight index of the model's column 0. A table's columns always count
    from 1. A model that the format cannot hold raises ValueError, and nothing is written.
    """
    if format not in WRITERS:
        raise ValueError(f"The format must be 'libsvm' or 'liblinear', but is {format!r}.")
    if first_index not in (0, 1):
        raise ValueError(f"The first index must be 0 or 1, but is {first_index!r}.")
    plain, notes = plain_model(model, first_index)
    if format == "liblinear" and suitable_format(model) != format:
        lack = "vote between pairs of classes" if is_linear(model.machines) else "use a kernel"
        raise ValueError(f"LIBLINEAR cannot {lack}, as this model does. Use the libsvm format.")
    with replacing(path) as file:
        file.writelines(WRITERS[format](plain))

    if plain.pairwise:
        notes.append(
            "Where classes tie in votes, LIBSVM takes the first and this model the one with the "
            "larger margins, so a few predictions may differ."
        )
    elif format == "libsvm" and len(plain.intercepts) > 1:
        notes.append(
            "LIBSVM compares pairs of classes, so its decision values are differences of this "
            "model's scores. The same class wins."
        )
    if getattr(model.decision, "calibration", None):
        notes.append("Probabilities are not exported.")
    return notes
